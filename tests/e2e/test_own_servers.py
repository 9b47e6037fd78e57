"""Three control planes and a worker as a team's own servers: behind a bastion, with a sudo user."""

import json
import subprocess
import time

import asyncssh
import pytest

from tests.support.kube import Kube
from tests.support.project import eventually
from tests.support.servers import etcd_members, leftovers, own_servers, started

NAMES = ["cp-1", "cp-2", "cp-3", "worker-1"]
SWAP = "/swap.img\tnone swap sw 0 0\n"


@pytest.fixture(scope="module")
def servers():
    with own_servers("1.34.3") as made:
        made.add(*NAMES)
        made["worker-1"].run("tee", "/etc/fstab", stdin=SWAP)
        yield made


def control_planes(stack):
    return [name for name in stack.config["nodes"] if name.startswith("cp-")]


def test_unfit_hosts_are_refused_by_name_and_a_real_failure_shows_no_secret(stack, servers):
    stack.config = servers.stack(stack, "1.34.3", NAMES)
    stack.config["nodes"]["cp-1"]["ssh"] = {"user": "guest"}
    servers["cp-2"].run("install", "-D", "/dev/null", "/etc/kubernetes/kubelet.conf")
    # Nothing listens on this port of the lab's gateway.
    stack.config["cluster"]["proxy"] = {"http": stack.secret(f"http://me:planted-password@{servers.lab.gateway}:9")}
    refusal = stack.up(ok=False)
    assert "cp-1: cannot run bash as root" in refusal
    assert "cp-2: another cluster lives there: /etc/kubernetes/kubelet.conf exists" in refusal
    assert "cp-3, worker-1: cannot get Kubernetes 1.34.3" in refusal
    assert not any(leftovers(servers[name]) for name in ("cp-1", "cp-3"))

    servers["cp-2"].run("rm", "-r", "/etc/kubernetes")
    del stack.config["nodes"]["cp-1"]["ssh"]
    stack.config["cluster"]["ignorePreflightErrors"].append("Mirrors")
    run = stack.up("--continue-on-error", ok=False)
    assert f"cp-3 ({servers['cp-3'].address}) failed while installing packages" in run
    assert "Traceback" not in refusal.text + run.text
    assert "planted-password" not in refusal.text + run.text + stack.stored_text()
    stack.config["cluster"]["ignorePreflightErrors"].remove("Mirrors")
    del stack.config["cluster"]["proxy"]


def test_up_waits_for_cloud_init_and_a_package_lock_and_finishes_an_interrupted_join(stack, servers):
    hold = "import fcntl,sys,time; fcntl.lockf(f := open(sys.argv[1], 'w'), fcntl.LOCK_EX); time.sleep(15)"
    inside = f"/proc/{servers['cp-1'].enter()[2].partition('=')[2]}/root"
    # A fake for cloud-init, which notes that it was waited for.
    worker = servers["worker-1"]
    worker.run(
        "install", "-D", "/dev/stdin", "/usr/bin/cloud-init", stdin='#!/bin/sh\necho "$@" >/run/cloud-init/result.json'
    )
    worker.run("mkdir", "/run/cloud-init")
    with subprocess.Popen(["python3", "-c", hold, f"{inside}/var/lib/dpkg/lock-frontend"]):
        joining = [servers[name].folder / "disk/etc/kubernetes/manifests/etcd.yaml" for name in ("cp-2", "cp-3")]
        stack.interrupt_up(lambda: any(path.exists() for path in joining))
    stack.up()
    assert worker.run("cat", "/run/cloud-init/result.json") == "status --wait\n"
    assert worker.run("cat", "/etc/fstab") == f"# slipway: {SWAP}"
    assert etcd_members(servers["cp-3"]) == ["cp-1", "cp-2", "cp-3"]
    report = json.loads(stack.slipway("status", "--wait", "--json").stdout)
    assert [(node["name"], node["status"]) for node in report["nodes"]] == [(name, "Ready") for name in NAMES]
    Kube(stack).prove()
    stack.refresh("--clear-pending-creates")
    stack.assert_settled()


def test_the_kubeconfig_command_tunnels_through_the_bastion(stack):
    kube = Kube(stack)
    kube.file = stack.folder / "tunnel.kubeconfig"
    command = ["slipway", "kubeconfig", "--tunnel", "--output", kube.file]
    with subprocess.Popen(command, cwd=stack.folder, env=stack.env) as tunnel:
        try:
            eventually(kube.file.exists, 60, 0.2)
            assert stack.config["cluster"]["externalEndpoint"] not in kube.file.read_text()
            assert sorted(kube.nodes()) == NAMES
        finally:
            tunnel.terminate()


def test_a_new_order_key_bastion_or_ssh_name_touches_no_node(stack, servers):
    kubelets = {name: started(servers[name]) for name in NAMES}
    key = asyncssh.generate_private_key("ssh-ed25519")
    servers.add("bastion-2")
    for name in [*NAMES, "bastion-2"]:
        servers[name].run("tee", "-a", "/etc/ssh/lab_keys", stdin=key.export_public_key().decode())
    servers.lab.key_file.with_suffix(".pub").write_bytes(key.export_public_key())
    stack.config["ssh"] |= {
        "privateKey": stack.secret(key.export_private_key().decode()),
        "bastion": f"127.0.0.1:{servers['bastion-2'].publish_ssh()}",
    }
    stack.config["nodes"] = dict(reversed(stack.config["nodes"].items()))
    assert stack.up().changes == {"~ slipway cluster"}
    servers["bastion"].destroy()

    log = servers["worker-1"].run("cat", "/var/log/slipway.log")
    servers["bastion-2"].boot(
        {"worker.example.test": servers["worker-1"].address, "wrong.example.test": servers["cp-1"].address}
    )
    stack.config["nodes"]["worker-1"]["address"] = "wrong.example.test"
    assert "host key of ops@wrong.example.test does not match" in stack.up(ok=False)
    stack.config["nodes"]["worker-1"]["address"] = "worker.example.test"
    assert stack.up().changes == {"~ Host cluster-worker-1"}
    scripts = servers["worker-1"].run("cat", "/var/log/slipway.log").removeprefix(log).splitlines()
    assert [line for line in scripts if "take-inventory: exit 0" not in line] == []
    assert {name: started(servers[name]) for name in NAMES} == kubelets


@pytest.mark.slow
def test_control_plane_settings_roll_out_while_the_api_keeps_taking_writes(stack, servers):
    stack.config["cluster"]["apiServer"] = {"extraArgs": {"request-timeout": "2m"}, "certSANs": ["new.example.test"]}
    with Kube(stack).writing("settings") as writer:
        assert "~ Node cluster-worker-1" not in stack.up().changes
    assert writer.longest_gap < 30
    for name in control_planes(stack):
        assert "--request-timeout=2m" in servers[name].run("pgrep", "--list-full", "kube-apiserver")
        assert "new.example.test" in servers[name].run(
            "sh", "-c", "openssl s_client 127.0.0.1:6443 | openssl x509 -text"
        )


@pytest.mark.slow
def test_a_partitioned_control_plane_is_named_and_is_well_again_afterwards(stack, servers):
    holder = servers.holder_of_virtual_ip(control_planes(stack))
    cut_off = max(set(control_planes(stack)) - {holder})
    peers = ",".join(servers[name].address for name in NAMES if name != cut_off)
    rules = [["INPUT", "--source", peers, "--jump=DROP"], ["OUTPUT", "--destination", peers, "--jump=DROP"]]
    for rule in rules:
        servers[cut_off].run("iptables", "--insert", *rule)
    try:
        eventually(lambda: f"etcd member of {cut_off} is unhealthy" in stack.slipway("status", ok=None), 90)
        stack.config["nodes"][cut_off]["labels"] = {"any": "edit"}
        began = time.monotonic()
        run = stack.up(ok=False, env={"SLIPWAY_TIMEOUT_SCALE": "0.1"})
        assert time.monotonic() - began < 150
        assert cut_off in run
        assert "its etcd member has no quorum" in run
    finally:
        for rule in rules:
            servers[cut_off].run("iptables", "--delete", *rule)
    stack.up()
    eventually(lambda: stack.slipway("status", ok=None).code == 0, 90)
    assert Kube(stack).nodes()[cut_off]["metadata"]["labels"]["any"] == "edit"
    servers.holder_of_virtual_ip(control_planes(stack))


def test_writes_continue_after_the_holder_of_the_virtual_address_is_killed(stack, servers, record_figure):
    holder = servers.holder_of_virtual_ip(control_planes(stack))
    with Kube(stack).writing("failover") as writer:
        servers[holder].power_off()
        time.sleep(1)
    record_figure("longest gap in writes after the holder of the virtual address is killed", writer.longest_gap)
    assert writer.longest_gap < 30
    assert servers.holder_of_virtual_ip(set(control_planes(stack)) - {holder})


def test_a_dead_control_plane_is_reported_blocks_other_removals_and_is_removed_from_a_survivor(stack, servers):
    (dead,) = [name for name in control_planes(stack) if not servers[name].running]
    alive = sorted(set(control_planes(stack)) - {dead})
    assert f"{dead} is unreachable, and stays in state" in stack.refresh()
    assert len(stack.resources("index:Node")) == 4
    assert f"the etcd member of {dead} is unhealthy" in stack.slipway("status", ok=False)

    entry = stack.config["nodes"].pop(alive[0])
    assert f"etcd would lose quorum without it, because these members are unhealthy: {dead}" in stack.up(ok=False)
    stack.config["nodes"][alive[0]] = entry

    del stack.config["nodes"][dead]
    began = time.monotonic()
    assert f"The host of {dead} was not cleaned" in stack.up()
    assert time.monotonic() - began < 150
    assert etcd_members(servers[alive[0]]) == alive
    assert dead not in Kube(stack).nodes()


def test_an_interrupted_removal_of_a_control_plane_is_finished_and_its_host_is_clean(stack, servers):
    leaving, staying = sorted(control_planes(stack))
    del stack.config["nodes"][leaving]
    manifest = servers[leaving].folder / "disk/etc/kubernetes/manifests/kube-apiserver.yaml"
    stack.interrupt_up(lambda: not manifest.exists())
    stack.up()
    assert etcd_members(servers[staying]) == [staying]
    assert sorted(Kube(stack).nodes()) == [staying, "worker-1"]
    assert not leftovers(servers[leaving])


def test_with_no_control_plane_answering_it_stops_and_destroy_still_resets_the_rest(stack, servers):
    (last,) = control_planes(stack)
    servers[last].power_off()
    stack.config["nodes"]["worker-1"]["labels"] = {"any": "edit"}
    assert "no control plane answers" in stack.up(ok=False, env={"SLIPWAY_TIMEOUT_SCALE": "0.1"})

    assert f"The host of {last} was not cleaned" in stack.destroy()
    assert not stack.resources()
    assert servers["worker-1"].run("cat", "/etc/fstab") == SWAP
    assert not leftovers(servers["worker-1"])


@pytest.mark.slow
def test_a_host_that_was_reset_can_be_used_again(stack, servers):
    stack.config["nodes"] = {"again": {"role": "control-plane", "address": "worker.example.test", "schedulable": True}}
    stack.up()
    assert stack.outputs()["nodes"]["again"]["privateAddress"] == servers["worker-1"].address
    Kube(stack).prove()
    stack.destroy()
    assert not leftovers(servers["worker-1"])
