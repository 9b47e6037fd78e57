"""The real engine and provider, on fake hosts."""

import re

from slipway.settings.lab.facts import PASSPHRASE


def test_a_cluster_is_built_in_order_and_then_previews_empty_without_ssh(simulated, world, tmp_path):
    world.pauses = {"packages": 1.5, "join": 1, "remove-unit": 0.5}
    project = simulated("cp-1", "cp-2", "cp-3", "w-1", "w-2", up=False)
    assert "+ Node cluster-w-2" in project.preview().changes
    assert not any(host.connections for host in world.hosts.values())

    assert "pulling images" in project.up()
    assert world.only("init") == ["init cp-1"]
    assert world.overlapped("packages cp-1", "packages w-2")
    assert not world.overlapped("join cp-2", "join cp-3")
    assert world.overlapped("remove-unit cp-2", "join cp-3") or world.overlapped("remove-unit cp-3", "join cp-2")
    assert world.overlapped("join w-1", "join w-2")
    assert not world.tokens
    outputs = project.outputs()
    assert outputs["endpoint"] == "https://api.example.test:6443"
    assert outputs["nodes"]["w-1"].items() >= {"role": "worker", "version": "1.33.4"}.items()
    assert "planted-admin-key" in outputs["kubeconfig"]

    project.assert_settled()
    project.clone(tmp_path / "elsewhere").assert_settled()
    assert [len(host.connections) for host in world.hosts.values()] == [1] * 5


def test_planted_secrets_reach_neither_output_nor_plain_state(simulated, world):
    project = simulated("cp-1", "w-1", up=False)
    secret = project.secret
    project.config["ssh"] = {"privateKey": secret(world.private_key)}
    project.config["cluster"] |= {
        "proxy": {"http": secret("http://me:planted%2Fproxy@proxy.example.test")},
        "apiServer": {"extraArgs": {"oidc-client-id": secret('planted "flag"')}},
    }
    project.config["bgp"] = {"peers": {"tor": {"address": "198.51.100.1", "asn": 1, "password": secret("planted-md5")}}}
    printed, spilled = project.preview("--diff").text, [world.private_key.splitlines()[2]]

    def spill(values):
        """As a program would that prints what it was given when it fails."""
        minted = [*world.tokens, *re.findall(r'"secret": "(.+)"', values.get("encryption", ""))]
        spilled.extend(word[-16:] for word in minted)
        given = "planted/proxy" if "proxy_http" in values else 'planted "flag"'
        return f"error: {minted} {given}\nerror: {world.private_key!r}"

    for event in ("packages w-1", "init cp-1", "join w-1"):
        world.faults = {event: spill}
        run = project.up("--diff", ok=False)
        assert "[secret]" in run
        printed += run.text + project.stored_text()
    world.faults = {"files w-1": lambda values: "error: bird.conf: bad password planted-md5"}
    printed += project.up("--diff", ok=False).text + project.stored_text()
    world.faults = {}
    printed += project.up("--diff").text + project.stored_text()
    assert len(spilled) == 3
    # A newer CLI records the interpreter's path, which has this test's name in it.
    printed = printed.replace(str(project.folder), "")
    for planted in ["planted", *spilled, "Traceback"]:
        assert planted not in printed


def test_a_failure_names_host_step_cause_and_way_out_and_destroy_frees_the_hosts(simulated, world):
    world["w-1"].memory_mib = 512
    project = simulated("cp-1", "w-1", up=False)
    assert (
        "Nothing was changed on them. w-1: too little memory: 512 MiB, and a worker node needs 800 next: Add memory"
    ) in project.up(ok=False)
    assert not world.events

    world["w-1"].memory_mib = 4096
    world.faults["init cp-1"] = lambda _: "I0101 noise\nerror execution phase wait-control-plane: timed out"
    failed = project.up(ok=False)
    assert "cp-1 (127.0.0.1) failed while initialising the cluster on cp-1 cause: error execution phase" in failed
    assert "noise" not in failed
    project.destroy()
    assert [host.stamp for host in world.hosts.values()] == [{}, {}]


def test_lost_state_never_initialises_over_the_cluster(simulated, world):
    project = simulated("cp-1")
    project.pulumi("stack", "init", "second")
    project.stack = "second"
    assert "another cluster lives there" in project.up(ok=False)
    assert not world.events


def test_faulty_settings_are_all_reported_before_any_host_is_touched(simulated, world):
    project = simulated("cp-1", up=False, podCidr="10.96.0.0/12", dnsDomian="x")
    project.config["nodse"] = {}
    run = project.up(ok=False)
    for fault in ("did you mean `nodes`?", "did you mean `dnsDomain`?", "overlaps cluster.podCidr"):
        assert fault in run
    assert "Traceback" not in run
    assert not world["cp-1"].connections


def test_the_program_reads_the_file_for_numbers_that_yaml_rewrote(simulated):
    project = simulated("cp-1", up=False)
    project.config["nodes"]["cp-1"]["labels"] = {"rack": "RACK"}
    project.preview()
    project.file.write_bytes(
        b"\xef\xbb\xbf" + project.file.read_bytes().replace(b"RACK", b"010").replace(b"\n", b"\r\n")
    )
    assert "nodes.cp-1.labels.rack: YAML reads 010 as a number" in project.run("pulumi", "preview", ok=False)


def test_a_real_stack_is_refused_on_the_labs_backend(simulated, project):
    project.env["PULUMI_CONFIG_PASSPHRASE"] = PASSPHRASE
    simulated("cp-1", up=False)
    assert "uses the lab's backend" in project.preview(ok=False)


def test_a_dual_stack_cluster_finds_its_nodes_addresses_and_keeps_them(simulated, world):
    networks = {"podCidr": ["10.244.0.0/16", "fd00:10:244::/56"], "serviceCidr": ["10.96.0.0/16", "fd00:10:96::/112"]}
    project = simulated("cp-1", **networks)
    assert project.outputs()["nodes"]["cp-1"]["privateAddressIpv6"] == "2001:db8::11"
    assert "net/ipv6/conf/eth0/accept_ra = 2" in world["cp-1"].files["/etc/sysctl.d/zz-slipway-ipv6.conf"]
    assert "protocol babel" in world["cp-1"].files["/etc/bird/bird.conf"]

    project.config["nodes"]["cp-1"]["privateAddress"] = [world["cp-1"].address, "2001:db8::12"]
    assert "The IPv6 address of cp-1 cannot change in place" in project.preview(ok=False)
