"""The autoscaler on Hetzner and the order of a destroy, under Pulumi's mocks. The user data runs in a real bash."""

import base64
import gzip
import json
import random
import re
import subprocess

import pulumi
import pytest

from slipway.components import stack
from slipway.components.configuration import SecretInput
from slipway.components.machines.hetzner.scaling import USER_DATA_LIMIT
from slipway.contract.autoscaler import TOKEN_PLACEHOLDER, TOKEN_SECRET
from slipway.host import shell
from slipway.settings.hetzner import groups
from tests.components.machines.hetzner import stacks
from tests.support import mocks
from tests.support.bash_host import Host
from tests.support.mocks import in_the_clear, revealed

CONTROL_PLANE = {"cp": {"role": "control-plane", "count": 1}}
SCALED = {
    "burst": {"max": 12, "taints": ["batch=yes:NoSchedule"], "sysctls": {"kernel.shmmax": SecretInput("70717273")}},
    "arm": {"min": 1, "max": 3, "size": "CAX11", "hetzner": {"location": ["nbg1", "hel1"], "image": "debian-13"}},
}


def build(pools, hetzner=None, **sections):
    return stacks.build(hetzner, pools=CONTROL_PLANE | pools, autoscaler={}, **sections)


@pytest.fixture(scope="module")
def graph():
    return build(SCALED)


def identity(graph):
    return graph["Cleanup hetzner"].inputs["identity"]


def config(graph):
    return json.loads(revealed(graph["TokenRotation cluster"].inputs)["config"])


def user_data(graph):
    return config(graph)["nodeConfigs"][f"burst-fsn1-1-{identity(graph)}"]["cloudInit"]


def unpacked(script):
    return gzip.decompress(base64.b64decode(re.search("^packed=(.*)$", script, re.MULTILINE)[1])).decode()


def pod(graph):
    return revealed(graph["Deployment autoscaler"].inputs)["spec"]["template"]["spec"]


def environment(graph):
    return revealed(graph["Secret cluster-autoscaler-environment"].inputs)["stringData"]


def test_each_group_has_one_location_a_placement_group_and_the_stacks_identity(graph):
    flags = [word for word in pod(graph)["containers"][0]["command"] if word.startswith("--nodes")]
    wanted = ["0:1:cax11:hel1:arm-hel1-1", "1:2:cax11:nbg1:arm-nbg1-1", "0:10:cx23:fsn1:burst-fsn1-1"]
    assert flags == [f"--nodes={each}-{identity(graph)}" for each in [*wanted, "0:2:cx23:fsn1:burst-fsn1-2"]]
    configs = config(graph)["nodeConfigs"]
    assert sorted(configs) == [flag.rpartition(":")[2] for flag in flags]
    assert len({each["placementGroup"] for each in configs.values()}) == 4
    assert config(graph)["imagesForArch"] == {"amd64": "ubuntu-24.04", "arm64": "debian-13"}


def test_an_empty_pool_shows_the_autoscaler_its_labels_and_taints(graph):
    own = config(graph)["nodeConfigs"][f"burst-fsn1-2-{identity(graph)}"]
    assert own["taints"] == [{"key": "batch", "value": "yes", "effect": "NoSchedule"}]
    assert {"slipway/node-pool": "burst", "kubernetes.io/os": "linux"}.items() <= own["labels"].items()


def test_a_larger_max_only_adds_groups_and_long_names_fit_a_hostname():
    def divided(**pool):
        pools = CONTROL_PLANE | {f"a-pool-with-a-long-name-{end}": pool for end in "ab"}
        return groups.node_groups(stacks.settings({"location": ["fsn1", "hel1"]}, pools=pools, autoscaler={}).require())

    small, large = divided(max=1), divided(min=23, max=45)
    assert (len(small), small.keys() <= large.keys(), max(map(len, large)) + len("--") + 23 + 16) == (2, True, 62)
    assert [(each.min, each.max) for each in large.values()][:6] == [
        (10, 10),
        (2, 10),
        (0, 3),
        (10, 10),
        (1, 10),
        (0, 2),
    ]


def test_servers_get_the_network_the_key_and_with_a_public_address_the_firewall(graph):
    (firewall,) = graph["Server hetzner-cp-1"].inputs["firewallIds"]
    own = environment(graph)
    assert (own["HCLOUD_FIREWALL"], own["HCLOUD_PUBLIC_IPV4"]) == (f"{firewall:.0f}", "true")
    assert own["HCLOUD_NETWORK"] == graph["Cleanup hetzner"].inputs["networkId"]
    assert [own["HCLOUD_SSH_KEY"]] == graph["Server hetzner-cp-1"].inputs["sshKeys"]
    private = build(SCALED, {"publicAddresses": False})
    assert ("HCLOUD_FIREWALL" in environment(private), environment(private)["HCLOUD_PUBLIC_IPV4"]) == (False, "false")
    assert ("public=false" in unpacked(user_data(private)), "public=true" in unpacked(user_data(graph))) == (True, True)


def test_the_autoscaler_reads_the_configuration_that_follows_the_tokens_rotation(graph):
    assert graph["TokenRotation cluster"].inputs["restart"]
    assert [volume["secret"]["secretName"] for volume in pod(graph)["volumes"]] == [TOKEN_SECRET]
    assert environment(graph)["HCLOUD_CLUSTER_CONFIG_FILE"] == "/config/cloud-config"
    assert graph.follows("Deployment autoscaler", "TokenRotation cluster")


def test_no_plain_input_holds_a_secret_and_no_pod_can_read_the_user_data(graph):
    assert mocks.is_secret(graph["TokenRotation cluster"].inputs["config"])
    plain = in_the_clear([each.inputs for each in graph.values()])
    assert [secret for secret in (stacks.TOKEN, "70717273") if secret in plain] == []
    script = unpacked(user_data(graph))
    assert [text for text in ("70717273", "169.254.169.254:80", "slipway-metadata") if text not in script] == []


def test_the_user_data_leaves_room_and_what_does_not_fit_is_refused(graph):
    assert len(user_data(graph)) < USER_DATA_LIMIT * 0.75
    large = {"burst": {"max": 1, "files": {"/etc/large": {"content": random.Random(1).randbytes(20_000).hex()}}}}
    read = stacks.settings(pools=CONTROL_PLANE | large, autoscaler={}).require()
    with pytest.raises(pulumi.RunError, match=r"pool burst needs \d\d,\d+ bytes(.|\n)*Make the `files`"):
        mocks.declare(lambda: stack.build(read), mocks.NoOutputs(), preview=True)


def test_a_server_waits_for_its_address_and_joins_with_the_token_and_its_number(graph, tmp_path):
    """The steps only print themselves. The script that prepares the interface has tests of its own."""
    script = unpacked(user_data(graph))
    first, plain = script.split(" || exit\n#!/bin/bash\n", 1)
    assert "hetzner-private-network" in first
    host = Host(tmp_path)
    host.write("var/lib/cloud/data/instance-id", "108154711\n")
    host.program("ip", '[[ $* != *address* ]] || (($(grep -c address calls) < 3)) || echo "3: enp7s0 inet 10.0.0.9/32"')
    host.program("bash", "cat; echo registry.k8s.io/pause:3")
    moved = plain.replace("/var/lib/cloud", f"{tmp_path}/var/lib/cloud").replace(
        "/opt/slipway/bin", f"{tmp_path}/opt/slipway/bin"
    )
    packed = base64.b64encode(gzip.compress(moved.encode())).decode()
    outer = shell.compose("packed-user-data", {"token": TOKEN_PLACEHOLDER, "packed": packed})
    assert outer.replace(packed, "") == re.sub("(?m)^packed=.*", "packed=", user_data(graph))
    ran = subprocess.run(
        ["bash", "-s"],
        input=outer.replace(TOKEN_PLACEHOLDER, "abcdef.0123456789abcdef"),
        text=True,
        capture_output=True,
    )
    assert ran.returncode == 0, ran.stderr
    join = ran.stdout[ran.stdout.index("script=join") :]
    assert [
        text for text in ('"hcloud://108154711"', '"10.0.0.9"', '"abcdef.0123456789abcdef"') if text not in join
    ] == []


def test_before_1_34_pools_of_one_architecture_need_one_image():
    pools = CONTROL_PLANE | SCALED | {"other": {"max": 20, "hetzner": {"image": "debian-13"}}}

    def errors(version):
        return [each.path for each in stacks.settings(cluster={"version": version}, pools=pools, autoscaler={}).errors]

    assert (errors("1.33.4"), errors("1.34.3")) == ([("pools", "other", "hetzner", "image")], [])


def test_the_expander_on_which_the_autoscaler_would_exit_is_refused():
    errors = stacks.settings(pools=CONTROL_PLANE | SCALED, autoscaler={"expander": "price"}).errors
    assert [each.path for each in errors] == [("autoscaler", "expander")]


def test_pitfalls_1_and_2_a_destroy_stops_the_controllers_then_cleans_up_then_deletes_the_network(graph):
    """A destroy deletes a resource before those that it follows."""
    assert all(graph.follows(f"Server {name}", "Cleanup hetzner") for name in ("hetzner-cp-1", "hetzner-bastion"))
    held = [key for key in graph if key.startswith(("Network ", "NetworkSubnet", "Firewall", "SshKey"))]
    held += [key for key in graph if key.startswith("PlacementGroup hetzner-autoscaled")]
    assert (len(held), [key for key in held if not graph.follows("Cleanup hetzner", key)]) == (9, [])
    assert graph.follows("CleanupMarks hetzner", "Cluster cluster")
    assert graph.follows("DestroyCheck cluster", "CleanupMarks hetzner")
    assert not any(graph[f"{kind} hetzner"].request.deletedWith for kind in ("Cleanup", "CleanupMarks"))


def test_pitfall_4_every_server_waits_for_the_check(graph):
    assert all(graph.follows(key, "ProjectCheck hetzner") for key in graph if key.startswith("Server "))
    again = stacks.build({"image": "debian-13"}, stacks.state_of(graph), pools=CONTROL_PLANE)
    assert again["ProjectCheck hetzner"].inputs["replaced"] == ["cp-1"]
    assert again["ProjectCheck hetzner"].inputs["allowedNetworks"] == ["203.0.113.0/24"]


def test_a_node_that_is_in_maintenance_or_waits_keeps_its_type():
    def held(hetzner=None, state=None, **sections):
        made = stacks.build(hetzner, state, **sections)
        return made, sorted(each["name"] for each in made.of("ServerType").values() if each["isHeld"])

    first, none = held()
    assert (none, held(nodes={"db": {"inMaintenance": True}})[1]) == ([], ["db"])
    assert held({"size": "cax11"}, stacks.state_of(first))[1] == ["cp-2", "cp-3", "web-1", "web-2"]
