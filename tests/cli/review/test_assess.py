"""Verdicts for edits that are dear to make on the engine."""

import random

import pytest

from slipway.cli.review import command
from slipway.cli.review.command import FailOn
from tests.support.events import CLUSTER, node, reviewed, said, step, urn

RELEASE = "kubernetes:helm.sh/v3:Release"
CILIUM = f"slipway:index:CiliumRelease${RELEASE}"
PEER = "slipway:index:CalicoNetwork$slipway:index:CalicoBgpPeers$kubernetes:projectcalico.org/v3:BGPPeer"
DEVICE = "slipway:index:Device$equinix-metal:index/device:Device"
VM = "azure-native:compute:VirtualMachine"
ICP = "slipway:index:IcpDeployment$command:remote:Command"
HOST = f"{CLUSTER}$slipway:index:Host"
STAYING = [node("same", f"cp-{number}") for number in (1, 2, 3)]


def upgraded(*names, **more):
    return [node("update", name, ["version"], version="1.34.3", **more) for name in names]


def workers(count):
    return [f"worker-{number}" for number in range(1, count + 1)]


def containerd(before, after):
    old, new = ({"settings": {"containerd": each}} for each in (before, after))
    return [node("update", "w", ["settings"], before=old, **new)]


def host(name, paths, before, after):
    own = {"name": name, "role": "worker"}
    return step("update", HOST, f"cluster-{name}", own | before, own | after, paths)


def of_cluster(path, after):
    return step("update", f"{CLUSTER}$slipway:index:Cluster", "cluster", {"settings": {}}, {"settings": after}, [path])


CASES = {
    "a removed package": (
        [host("w", ["packages"], {"packages": ["a", "open-iscsi"]}, {"packages": ["a"]})],
        "Updates the host of w for packages.",
        "destructive",
    ),
    "a removed file": (
        [host("w", ["files"], {"files": {"/etc/a": {"content": "a"}}}, {})],
        "Updates the host of w for files.",
        "destructive",
    ),
    "a new file": (
        [host(name, ["files"], {}, {"files": {"/etc/resolv.conf": {"content": "a"}}}) for name in "ab"],
        "Updates the hosts of a and b for files, one at a time.",
        "disruptive",
    ),
    "a mirror": (
        [host(name, ["settings"], {}, {"settings": {"mirrors": {"kubernetes": "https://m.test"}}}) for name in "ab"],
        "Updates the hosts of a and b for mirrors.kubernetes, all at once.",
        "disruptive",
    ),
    "kube-proxy's mode": (
        [of_cluster("settings", {"kubeadmPatches": {"kubeProxyConfiguration": {"mode": "ipvs"}}})],
        "Changes the cluster's kubeadmPatches.kubeProxyConfiguration.",
        "disruptive",
    ),
    "a revocation": (
        [
            of_cluster("settings.kubeconfigRevision", {"kubeconfigRevision": 2}),
            step("create", f"{CLUSTER}$slipway:index:Revocation", "cluster", None, {"revision": 2}),
        ],
        "Issues a new admin kubeconfig, and revokes all earlier ones at the end of the run.",
        "disruptive",
    ),
    "a kubelet of a newer patch release": (
        [node("update", "w", ["version"], outputs={"version": "1.33.10"})],
        "Downgrades w from 1.33.10 to 1.33.4. Control planes stay at 0.",
        "disruptive",
    ),
    "the end of RIPng": (
        [node("update", "w", ["ipv6Protocol"], outputs={"ipv6Protocol": "ripng"})],
        "Updates the protocols by which IPv6 routes reach w.",
        "changes",
    ),
    "a repair by a reset": (
        [node("update", "w", ["drift"], outputs={"drift": "its Node was deleted", "needsReset": True})],
        "Resets w, to join again.",
        "destructive",
    ),
    "a node that an adoption lets go": (
        [node("delete", "w", before={"settings": {"adopt": True}})],
        "Stops managing w, which cluster.adopt leaves running. Control planes stay at 0.",
        "changes",
    ),
    "a data folder": (containerd({}, {"dataDir": "/a"}), "Moves containerd's data folder on w.", "disruptive"),
    "a new runtime": (
        containerd({}, {"runtimes": {"a": {"binary": "/a"}}}),
        "Changes containerd's settings on w.",
        "disruptive",
    ),
    "a removed runtime": (containerd({"runtimes": {"a": {}}}, {}), "Changes containerd on w.", "disruptive"),
    "an overhead": (
        containerd({"runtimes": {"a": {}}}, {"runtimes": {"a": {"overhead": {"cpu": "1"}}}}),
        "Changes containerd's settings for w, which restarts nothing.",
        "changes",
    ),
    "a login": (
        [node("update", "w", ["settings"], settings={"registries": {"r.test": {"username": "me"}}})],
        "Changes the access to registries on w.",
        "disruptive",
    ),
    "the upgrade with a removal": (
        [*upgraded("cp-1", "cp-2", "cp-3", "worker-1", "worker-3"), node("delete", "worker-2")],
        "Upgrades 5 nodes from 1.33.4 to 1.34.3, one at a time. Drains and removes worker-2. Control planes stay at 3.",
        "destructive",
    ),
    "batches": (
        upgraded("cp-1", *workers(30)),
        "Upgrades 31 nodes from 1.33.4 to 1.34.3, control planes one at a time and workers up to 3 at a time. "
        "Control planes stay at 1.",
        "disruptive",
    ),
    "a resumed upgrade": (
        [*STAYING, *upgraded(*workers(4), settings={"upgrade": {"maxUnavailable": "2"}})],
        "Upgrades 4 workers from 1.33.4 to 1.34.3, up to 2 at a time. Control planes stay at 3.",
        "disruptive",
    ),
    "a failed join": (
        [node("update", "worker-1", ["version"], outputs={"version": ""})],
        "Resumes unfinished work on worker-1. Control planes stay at 0.",
        "disruptive",
    ),
    "more control planes": (
        [node("same", "cp-1"), node("create", "cp-2"), node("create", "cp-3")],
        "Adds cp-2 and cp-3. Control planes go from 1 to 3.",
        "changes",
    ),
    "a first run": (
        [
            step("create", f"{CLUSTER}$slipway:index:Cluster", "cluster", new={"version": "1.34.3"}),
            *(node("create", name) for name in ("cp-1", *workers(2))),
            step("create", CILIUM, "cilium", new={"name": "cilium", "version": "1.20.0"}),
        ],
        "Creates a cluster of 1 control plane and 2 workers, on Kubernetes 1.34.3. Installs Cilium 1.20.0.",
        "changes",
    ),
    "a label": ([node("update", "w", ["labels"], labels={"a": "b"})], "Changes labels.a on w.", "changes"),
    "an evicting taint": (
        [node("update", "w", ["taints"], taints=["a=b:NoExecute"])],
        "Changes taints on w.",
        "disruptive",
    ),
    "a flag": (
        [node("update", "cp-1", ["settings"], settings={"apiServer": {"extraArgs": {"v": "2"}}})],
        "Restarts the control plane on cp-1 for apiServer.extraArgs.",
        "disruptive",
    ),
    "a setting that restarts only control planes": (
        [node("update", "w", ["settings"], settings={"certificates": {"validity": "1h"}})],
        "Changes certificates.validity on w.",
        "changes",
    ),
    "patching": (
        [node("update", name, ["maintenance"], maintenance={"revision": 2}) for name in workers(4)],
        "Patches and reboots 4 workers, one at a time.",
        "disruptive",
    ),
    "a lower revision": (
        [node("update", "w", ["maintenance"], before={"maintenance": {"revision": 2}})],
        "Changes maintenance.revision on w.",
        "changes",
    ),
    "a host's file": (
        [
            node("same", "w"),
            step("update", HOST, "w", {}, {"name": "w", "files": {"/etc/motd": {"content": "a"}}}, ["files"]),
        ],
        "Updates the host of w for files.",
        "disruptive",
    ),
    "a host that never joined": ([step("delete", HOST, "w", {"name": "w"})], "Gives up the host of w.", "changes"),
    "fewer archives": (
        [node("update", "cp-1", ["backup"], before={"backup": {}}, backup={"keep": 2})],
        "Changes backup.keep on cp-1.",
        "destructive",
    ),
    "more archives": (
        [node("update", "cp-1", ["backup"], before={"backup": {"keep": 2}}, backup={"keep": 3})],
        "Changes backup.keep on cp-1.",
        "changes",
    ),
    "no more backups": (
        [node("update", "cp-1", ["backup"], before={"backup": {"keep": 2}})],
        "Changes backup.keep on cp-1. Stops scheduled backups.",
        "changes",
    ),
    "a manifest": (
        [step("delete", "slipway:index:Applications$kubernetes:core/v1:Namespace", "a", {"metadata": {"name": "web"}})],
        "Deletes the Namespace web of the manifests.",
        "destructive",
    ),
    "ICP loses a worker": (
        [
            step("delete", "slipway:index:IcpDeployment$slipway:icp:Host", "icp-w", {"name": "w"}),
            step("delete", ICP, "icp-w/prerequisites", {}),
            step("update", ICP, "icp/workers", {"stdin": "a"}, {"stdin": "b"}),
        ],
        "Removes the node w of IBM Cloud Private. Runs the script icp/workers of IBM Cloud Private.",
        "destructive",
    ),
    "a setting of a node that no rule knows": (
        [node("update", "w", ["novelty"], novelty=1)],
        "Changes novelty on w.",
        "disruptive",
    ),
    "a chart's version": (
        [step("update", RELEASE, "rook", {"version": "1.9.0"}, {"version": "1.10.0"}, ["version"])],
        "Upgrades the chart rook from 1.9.0 to 1.10.0.",
        "disruptive",
    ),
    "a chart's values": (
        [step("update", CILIUM, "cilium", {"values": {"mtu": 1}}, {"values": {"mtu": 2}}, ["values.mtu"])],
        "Changes mtu in the values of Cilium.",
        "disruptive",
    ),
    "a chart that goes": ([step("delete", RELEASE, "rook", {})], "Uninstalls the chart rook.", "destructive"),
    "peers": (
        [step("same", PEER, "a", {}, {}), step("delete", PEER, "calico-bgp-b", {"metadata": {"name": "tor.w"}})],
        "Deletes the BGPPeer tor.w of Calico.",
        "destructive",
    ),
    "an object that is left": (
        [step("delete", "kubernetes:core/v1:Namespace", "a", {}, retainOnDelete=True)],
        "Stops managing the Namespace a.",
        "changes",
    ),
    "a device": (
        [step("replace", DEVICE, "w", {"plan": "a"}, {"plan": "b"}, ["plan"])],
        "Replaces the machine w.",
        "destructive",
    ),
    "a VM's size": (
        [step("update", VM, "w", {}, {"hardwareProfile": {"vmSize": "b"}}, ["hardwareProfile.vmSize"])],
        "Changes the machine w.",
        "disruptive",
    ),
    "ICP": ([step("create", ICP, "icp-install", new={})], "Installs IBM Cloud Private.", "changes"),
    "a type that no table knows": (
        [step("delete", "acme:index:Database", f"db-{number}", {}) for number in range(500)],
        "Deletes 500 Databases.",
        "destructive",
    ),
    "the remains of a replacement": (
        [step("delete-replaced", DEVICE, "w", {}, delete=True)],
        "Deletes the machine w.",
        "destructive",
    ),
    "a renewed certificate": (
        [step("replace", "tls:index/locallySignedCert:LocallySignedCert", "etcd", {}, {})],
        "Replaces the certificate etcd.",
        "changes",
    ),
    "a wait": ([step("delete", "slipway:index:Wait", "ready", {})], "Changes only Pulumi's records.", "changes"),
    "a read": ([step("read", "kubernetes:apps/v1:DaemonSet", "calico-node", new={})], "No changes.", None),
}


@pytest.mark.parametrize(("events", "verdict", "gravest"), CASES.values(), ids=CASES)
def test_verdicts_and_gates(events, verdict, gravest):
    review = reviewed(*events)
    assert " ".join(review.verdict) == verdict
    levels = ["changes", "disruptive", "destructive"]
    failing = [level for level in FailOn if command.exit_code([reviewed(), review], level) == 3]
    assert failing == (levels[: levels.index(gravest) + 1] if gravest else [])
    assert reviewed(*random.Random(1).sample(events, len(events))) == review


@pytest.mark.parametrize("kind", ["Revocation", "CaRotation"])
def test_a_removal_that_needs_the_revoked_kubeconfig_gets_a_warning(kind):
    revocation = step("create", f"{CLUSTER}$slipway:index:{kind}", "cluster", None, {"revision": 2})
    postponed = step("create", f"{CLUSTER}$slipway:index:{kind}", "cluster", None, {"removals": ["the chart web"]})
    removal = step("delete", "slipway:index:Applications$slipway:index:ChartRetention", "web", {})
    assert (reviewed(revocation).warnings, reviewed(removal).warnings) == ((), ())
    assert "Deleting web needs the kubeconfig that this run revokes" in reviewed(revocation, removal).warnings[0]
    assert not reviewed(postponed, removal).warnings


def test_a_revocation_that_an_earlier_run_left_is_more_than_a_record():
    kind = f"{CLUSTER}$slipway:index:Revocation"
    assert reviewed(step("create", kind, "cluster", None, {})).verdict == ("Revokes the earlier admin kubeconfigs.",)
    assert not reviewed(step("create", kind, "cluster", None, {"removals": ["the chart web"]})).irreversible


def test_a_preview_that_did_not_end_well_passes_no_gate_and_lists_no_changes():
    change = node("delete", "worker-1")
    reviews = [
        reviewed(change, said("error", "Cannot downgrade", urn("slipway:index:Cluster", "cluster")), failure=""),
        reviewed(change, said("error", "connection refused", urn(CILIUM, "cilium")), failure=""),
        reviewed(change, failure="error: incorrect passphrase"),
        reviewed(change, complete=False),
        reviewed(said("info#err", "No module named slipway\n"), said("error", "preview failed"), failure=""),
    ]
    assert [(each.outcome, *each.errors) for each in reviews] == [
        ("refused", "Cannot downgrade"),
        ("failed", "cilium: connection refused"),
        ("failed", "error: incorrect passphrase"),
        ("failed", "Pulumi's report of the preview is incomplete."),
        ("failed", "No module named slipway\npreview failed"),
    ]
    assert {(each.changes, command.exit_code([each], FailOn.NEVER)) for each in reviews} == {((), 1)}


def test_a_refresh_reports_what_was_deleted_changed_or_out_of_reach():
    host, done = f"{CLUSTER}$slipway:index:Host", {"event": "resOutputsEvent"}
    review = reviewed(
        step("refresh", f"{CLUSTER}$slipway:index:Cluster", "old", {}, {}),
        step("refresh", f"{CLUSTER}$slipway:index:Cluster", "old", {}, {}, ["inventory", "snapshotKey"], **done),
        step("refresh", DEVICE, "gone", {}, {}),
        step("refresh", PEER, "edited", {}, {}),
        step("refresh", PEER, "sound", {}, {}),
        step("refresh", host, "cluster-w", {}, {}),
        said("warning", "w is unreachable, and stays in state as it was: timeout\nCheck it.", urn(host, "cluster-w")),
        step("refresh", DEVICE, "gone", {}, None, **done),
        step("refresh", PEER, "edited", {"spec": {"asNumber": 1}}, {"spec": {"asNumber": 2}}, ["spec"], **done),
        step("refresh", PEER, "sound", {}, {}, **done),
        step("refresh", host, "cluster-w", {}, {}, **done),
    )
    assert review.drift == (
        "Changed outside Pulumi: spec.asNumber of the BGPPeer edited.",
        "Deleted outside Pulumi: the machine gone.",
        "w is unreachable, and stays in state as it was: timeout",
    )
    assert command.exit_code([review], FailOn.CHANGES) == 3


@pytest.mark.parametrize(
    ("config", "pods"), [({"maxPods": 50}, "Pods keep running."), ({"cpuManagerPolicy": "static"}, "is drained first")]
)
def test_the_review_says_whether_a_kubelet_setting_drains_the_node(config, pods):
    (line,) = reviewed(node("update", "w", ["kubelet"], kubelet={"config": config})).disruptive
    assert pods in line


def test_settings_that_a_component_rejects_are_a_refusal():
    assert reviewed(said("error", "cluster: The settings have 1 error:\n  a: b"), failure="").outcome == "refused"
