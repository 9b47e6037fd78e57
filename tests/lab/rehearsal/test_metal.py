"""Whole Metal stacks on the lab's fake Metal, with real clusters, BIRD routers and MetalLB."""

import secrets

import pytest

from slipway.lab.core import units
from tests.lab.rehearsal.on_metal import OnMetal
from tests.support.project import eventually
from tests.support.rehearsal import answers

pytestmark = [pytest.mark.lab, pytest.mark.slow]
AWKWARD = '{{ .Oops }} $(false) it\'s "quoted"'


@pytest.fixture
def rehearsal(project):
    with OnMetal(project) as made:
        made.load("metal.yaml")
        yield made
        print(made.diagnosis())  # shown only if the test fails


def test_the_example_serves_scales_shrinks_and_leaves_nothing_billed(rehearsal):
    # A flag that takes any pattern, to carry awkward text through the user data.
    rehearsal.config["cluster"]["kubelet"] = {"extraArgs": {"vmodule": f"{AWKWARD}=1"}}
    assert "Slipway's own `equinix-metal` plugin" in rehearsal.run()

    address = rehearsal.serve(word := secrets.token_hex(8))
    (block,) = rehearsal.records("ips")
    assert (address, block["cidr"]) == (block["network"], 30)
    rehearsal.assert_announced(address, ["worker-1", "worker-2"])
    outsider = rehearsal.outsider()
    assert units.wait_until(lambda: answers(outsider, address, word), 120, 1)

    # A blank machine joins when no token of the first joins is left.
    (token,) = eventually(lambda: len(found := rehearsal.bootstrap_tokens()) == 1 and found)
    assert "expiration" in token
    device, node = rehearsal.scale_up("burst", "abcdefgh")
    assert node["spec"]["providerID"] == f"equinixmetal://{device['id']}"
    assert {"pool": "burst", "slipway/metadata-blocked": "true"}.items() <= node["metadata"]["labels"].items()
    private = {"type": "InternalIP", "address": rehearsal.machine("burst-abcdefgh").address}
    assert private in node["status"]["addresses"]
    server = f"https://{rehearsal.machine('cp-1').address}:6443"
    assert server in rehearsal.machine("burst-abcdefgh").run("cat", "/etc/kubernetes/kubelet.conf")
    assert AWKWARD in rehearsal.machine("burst-abcdefgh").run("pgrep", "--list-full", "kubelet")
    rehearsal.assert_announced(address, ["worker-1", "worker-2", "burst-abcdefgh"])
    assert "worker (burst)" in rehearsal.inside("slipway", "status", "--wait")

    allowed = [
        ("update", "nodes"),
        ("create", "pods", "--subresource=eviction"),
        ("watch", "volumeattachments.storage.k8s.io"),
        ("watch", "resourceslices.resource.k8s.io"),
        ("list", "poddisruptionbudgets.policy", "--all-namespaces"),
        ("update", "leases/cluster-autoscaler", "--namespace=kube-system"),
        ("update", "configmaps/cluster-autoscaler-status", "--namespace=kube-system"),
    ]
    forbidden = [
        ("get", "secrets", "--namespace=kube-system"),
        ("delete", "nodes"),
        ("update", "leases/kube-scheduler", "--namespace=kube-system"),
        ("update", "configmaps/coredns", "--namespace=kube-system"),
    ]
    assert [action for action in allowed + forbidden if rehearsal.may("cluster-autoscaler", *action)] == allowed

    stored = "".join(path.read_text() for path in (rehearsal.workspace.folder / ".pulumi").rglob("*.json*"))
    planted = [rehearsal.site.plan.token, token["token-secret"], rehearsal.records("projects")[0]["bgp_config"]["md5"]]
    planted += [each["root_password"] for each in rehearsal.records("devices")]
    shown = (rehearsal.project.folder / "commands.log").read_text()
    assert [secret for secret in planted if secret in stored + shown] == []

    machine = rehearsal.machine("worker-2")
    machine.power_off()
    machine.boot()
    eventually(lambda: machine.run("ip", "route").count("169.254.255.") == 2)

    del rehearsal.config["nodes"]["worker-1"]
    parts = ["Device metal-worker-1", "BgpSession metal-worker-1", "Host cluster-worker-1", "Node cluster-worker-1"]
    parts += [f"{kind} metallb-metal-{number}.worker-1" for kind in ("BGPPeer", "Secret") for number in (1, 2)]
    assert rehearsal.run("--preview").changes == {f"- {part}" for part in parts}

    rehearsal.config["autoscaler"] = {"tokenRevision": 2}
    rehearsal.config["metal"] |= {"tags": ["team-a"], "billingCycle": "monthly"}
    rehearsal.config["pools"] = {"spare": {"max": 1}}
    changes = rehearsal.run().changes
    assert {"~ Deployment autoscaler", "~ Device metal-cp-1", "- AutoscaledDevices metal-burst"} <= changes
    assert [change for change in changes if change.startswith("+-")] == []
    assert [each["token-id"] == token["token-id"] for each in rehearsal.bootstrap_tokens()] == [False]
    assert sorted(each["hostname"] for each in rehearsal.records("devices")) == ["cp-1", "worker-2"]
    assert [each["metadata"]["name"] for each in rehearsal.get("nodes")["items"]] == ["cp-1", "worker-2"]
    rehearsal.scale_up("spare", "ijklmnop")
    rehearsal.assert_announced(address, ["worker-2", "spare-ijklmnop"])
    assert units.wait_until(lambda: answers(outsider, address, word), 120, 1)

    rehearsal.inside("pulumi", "destroy", "--yes", "--skip-preview", "--parallel", "64")
    assert [rehearsal.records(kind) for kind in ("devices", "ips", "sessions", "projects")] == [[], [], [], []]
    assert rehearsal.site.machines() == {}


def test_three_control_planes_share_a_reserved_address_at_a_gateway_site(rehearsal):
    del rehearsal.config["calico"]
    rehearsal.config["cluster"]["network"] = "none"
    rehearsal.config["metal"] |= {"metro": "am", "projectId": "3f2d8c1e-5b7a-4c9d-8e6f-0a1b2c3d4e5f"}
    rehearsal.config["nodes"] = {"worker-1": {}}
    rehearsal.config["pools"] = {"cp": {"count": 3, "role": "control-plane"}, "burst": {"max": 1}}
    rehearsal.run()
    endpoint = next(block["address"] for block in rehearsal.records("ips") if block["cidr"] == 32)
    rehearsal.assert_announced(endpoint, ["cp-1", "cp-2", "cp-3"])
    rehearsal.assert_announced(address := rehearsal.serve("hello"), ["worker-1"])
    rehearsal.scale_up("burst", "abcdefgh")
    rehearsal.assert_announced(address, ["worker-1", "burst-abcdefgh"])

    rehearsal.machine("cp-1").power_off()
    rehearsal.assert_announced(endpoint, ["cp-2", "cp-3"])
    worker = rehearsal.machine("worker-1")
    assert f"https://{endpoint}:6443" in worker.run("cat", "/etc/kubernetes/kubelet.conf")
    assert worker.run("kubectl", "--kubeconfig=/etc/kubernetes/kubelet.conf", "get", "--raw=/livez") == "ok"

    rehearsal.config["pools"]["cp"]["exclude"] = ["cp-1"]
    # A rehearsal refreshes first, which shows every resource with a `~`.
    changes = {change for change in rehearsal.run().changes if not change.startswith("~")}
    assert changes == {"- Node cluster-cp-1", "- Host cluster-cp-1", "- BgpSession metal-cp-1", "- Device metal-cp-1"}
