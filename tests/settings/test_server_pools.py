"""Own servers that share their settings by naming a pool."""

import pytest

from slipway.components import stack
from slipway.contract.kubeadm import HostSpec, NodeSpec
from slipway.settings.core import loader
from tests.support import mocks

CLUSTER = {"version": "1.34.3", "network": "routed", "packages": ["nfs-common", "htop"]}
OUTPUTS = dict.fromkeys(["clusterId", "claim", "endpoint", "authorityHash"], "from another resource")
GPU = {
    "labels": {"gpu": "a100", "rack": "a"},
    "annotations": {"example.net/team": "ml"},
    "taints": ["gpu=true:NoSchedule", "slow:PreferNoSchedule"],
    "packages": {"nvidia-driver": True, "nfs-common": False},
    "kubelet": {"config": {"maxPods": 30, "imageGCHighThresholdPercent": 95}},
    "containerd": {"runtimes": {"nvidia": {"binary": "/usr/bin/nvidia-container-runtime", "default": True}}},
    "ssh": {"user": "gpu-ops", "privateKeyFile": "~/gpu"},
    "hooks": {"beforeDrain": "stop jobs", "afterUncordon": "start jobs"},
}


def sections(pool=GPU, cluster=CLUSTER, **own):
    servers = {f"gpu-{number}": {"address": f"192.0.2.{100 + number}", "pool": "gpu"} for number in range(1, 21)}
    servers["gpu-1"] |= own
    nodes = {"cp": {"address": "192.0.2.11", "pool": "masters"}, **servers}
    return {"cluster": cluster, "pools": {"gpu": pool, "masters": {"role": "control-plane"}}, "nodes": nodes}


def errors(given):
    return [str(issue) for issue in loader.read(given).issues]


@pytest.mark.mock
def test_a_pools_settings_reach_its_servers_and_a_servers_own_win():
    own = {"labels": {"rack": "b"}, "taints": ["gpu=no:NoSchedule"], "packages": {"htop": False}}
    own |= {"kubelet": {"config": {"maxPods": 40}}, "ssh": {"port": 2222}, "hooks": {"beforeDrain": ""}}
    settings = loader.read(sections(**own)).require()
    graph = mocks.declare(lambda: stack.build(settings))
    plain, other = (NodeSpec.model_validate(graph[f"Node cluster-gpu-{number}"].inputs | OUTPUTS) for number in (20, 1))
    hosts = [HostSpec.model_validate(graph[f"Host cluster-gpu-{number}"].inputs | OUTPUTS) for number in (20, 1)]

    assert settings.control_planes == ["cp"]
    assert (plain.pool, plain.labels, plain.taints) == ("gpu", GPU["labels"], GPU["taints"])
    assert plain.annotations == other.annotations == GPU["annotations"]
    assert (other.labels, other.taints) == ({"gpu": "a100", "rack": "b"}, ["gpu=no:NoSchedule", GPU["taints"][1]])
    assert [host.packages for host in hosts] == [["htop", "nvidia-driver"], ["nvidia-driver"]]
    assert other.kubelet.config == {"maxPods": 40, "imageGCHighThresholdPercent": 95}
    assert (other.login.user, other.login.port, other.login.private_key_file) == ("gpu-ops", 2222, "~/gpu")
    assert (list(plain.hooks.given), list(other.hooks.given)) == (["beforeDrain", "afterUncordon"], ["afterUncordon"])
    assert other.settings.containerd.runtimes["nvidia"].default


def test_a_server_can_choose_another_default_runtime_and_leave_out_the_clusters():
    cluster = CLUSTER | {"containerd": {"runtimes": {"crun": "/usr/bin/crun"}}}
    runtimes = {"kata": {"binary": "/usr/bin/kata", "default": True}, "crun": False}
    settings = loader.read(sections(cluster=cluster, containerd={"runtimes": runtimes})).require()
    on_host = settings.cluster.under(settings.nodes["gpu-1"]).containerd.runtimes
    assert {name: runtime.default for name, runtime in on_host.items()} == {"kata": True, "nvidia": False}


def test_a_mistake_in_a_pool_is_reported_once_and_a_server_is_checked_with_its_pool():
    (error,) = errors(sections({"sysctls": {"net.ipv4.ip_forward": 0}}, sysctls={"vm.swappiness": 1}))
    assert error.startswith("pools.gpu.sysctls.net.ipv4.ip_forward: ")
    low = {"kubelet": {"config": {"imageGCLowThresholdPercent": 90}}}
    assert errors(sections(**low)) == []
    assert errors(sections({}, **low))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda it: it["nodes"]["gpu-1"].update(pool="GPUs"), "nodes.gpu-1.pool: there is no pool GPUs; did you mean"),
        (lambda it: it["pools"].update(gpu={"count": 20}), "or list servers in `nodes`, each with `pool: gpu`"),
        (lambda it: it["pools"].update(gpu={"size": "large"}), "pools.gpu.size: is for machines that Slipway makes"),
        (lambda it: it["pools"].update(spare={}), "pools.spare: has no nodes"),
    ],
)
def test_mistakes_are_named(edit, message):
    edit(given := sections())
    (error,) = errors(given)
    assert message in error


def test_in_the_lab_a_node_can_name_a_counted_pool_or_one_without_a_count():
    pools = {"web": {"count": 2, "exclude": ["web-2"], "labels": {"a": "b"}}, "masters": {"role": "control-plane"}}
    nodes = {"cp": {"pool": "masters"}, "web-2": {"pool": "web", "inMaintenance": True}}
    settings = loader.read({"lab": {}, "cluster": {}, "pools": pools, "nodes": nodes}).require()
    assert [(node.pool, node.labels) for node in map(settings.nodes.get, ("web-1", "web-2"))] == [
        ("web", {"a": "b"})
    ] * 2
