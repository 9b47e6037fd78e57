"""What counts as drift of a host or of the cluster's objects, and which repair each difference gets."""

import copy
import dataclasses

import pytest

from slipway.contract import properties
from slipway.host.containerd_facts import RuntimeFacts
from slipway.host.files import containerd_config
from slipway.host.inventory import COMPONENTS, KUBELET_KUBECONFIG, MANIFESTS
from slipway.host.inventory_facts import InventoryFacts, Unit
from slipway.provider.kubeadm.decide import drift, host_drift, object_drift, plan
from slipway.provider.kubeadm.decide.drift import Drift, Fix
from slipway.provider.kubeadm.decide.object_drift import COREDNS, DIGEST, KUBE_PROXY, OBJECTS
from slipway.settings.cluster import Cluster
from slipway.settings.versions import Version
from tests.provider.cases import joined_host, members, node, node_spec

SPEC = node_spec("control-plane")
ETCD, API, MANAGER, SCHEDULER = (f"{MANIFESTS}/{name}.yaml" for name in COMPONENTS)
CONFIG, TOML = "/var/lib/kubelet/config.yaml", containerd_config.PATH
AS_0_1_0_WROTE_IT = """# Written by Slipway. containerd 2 reads this version 2 format too.
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "registry.k8s.io/pause:3.10"
  cni = {bin_dir = "/opt/cni/bin", conf_dir = "/etc/cni/net.d"}
  containerd.runtimes.runc = {runtime_type = "io.containerd.runc.v2", options = {SystemdCgroup = true}}
  registry.config_path = "/etc/containerd/certs.d"
"""


def host(toml=AS_0_1_0_WROTE_IT, marker=None, **seen):
    files = seen.get("files", {})
    present = [path for path in (KUBELET_KUBECONFIG, ETCD, API, MANAGER, SCHEDULER) if files.get(path) != "missing"]
    sound = {"units": {"kubelet": Unit(), "containerd": Unit()}, "copied": frozenset(files)}
    runtime = {"runtime": RuntimeFacts({TOML: toml}), "containerd": Version(1, 7, 24)}
    return joined_host(SPEC, marker, remnants=tuple(present), inventory=InventoryFacts(**sound | seen), **runtime)


def fixes(facts):
    return [(each.fix, each.restarts) for each in host_drift.find(facts, SPEC.settings)]


CASES = {
    "a host of 0.1.0": (host(), []),
    "a missing manifest restarts nothing": (host(files={API: "missing"}), [(Fix.RESTORE_FILE, "")]),
    "an edited one does": (host(files={API: "edited"}), [(Fix.RESTORE_FILE, "kube-apiserver")]),
    "a mistyped image": (host(files={SCHEDULER: "image"}), [(Fix.RESTORE_FILE, "kube-scheduler")]),
    "etcd never goes back to another image": (host(files={ETCD: "image"}), [(Fix.BY_HAND, "")]),
    "nor does a rotated key": (host(files={"/etc/kubernetes/pki/sa.pub": "rotated"}), [(Fix.BY_HAND, "")]),
    "an upgrade by hand stays": (host(files=dict.fromkeys((ETCD, API, MANAGER, SCHEDULER), "image")), []),
    "so does one that was interrupted": (
        dataclasses.replace(host(files={API: "image"}, kubelet=Version(1, 33, 4)), kubelet=Version(1, 33, 4)),
        [(Fix.BY_HAND, "")],
    ),
    "so does that of a kubelet": (host(files={CONFIG: "edited"}, kubelet=Version(1, 33, 4)), []),
    "a stopped kubelet is not interrupted": (
        host(files={CONFIG: "edited"}, units={"kubelet": Unit(running=False)}),
        [(Fix.RESTORE_FILE, ""), (Fix.START_UNIT, "")],
    ),
    "etcd never starts without its data": (host(files={ETCD: "missing"}, lacks_etcd_data=True), [(Fix.BY_HAND, "")]),
    "kubeadm reset is the Node's to repair": (
        host(files={KUBELET_KUBECONFIG: "missing", ETCD: "missing"}, lacks_kubelet_certificate=True),
        [],
    ),
    "a node that is leaving": (host(files={API: "missing"}, marker={"phase": "joining"}), []),
    "a manifest with no copy": (dataclasses.replace(host(), remnants=host().remnants[:-1]), [(Fix.BY_HAND, "")]),
    "an interrupted repair": (host(owed=("kubelet",)), [(Fix.RESTART, "kubelet")]),
    "a package's unit": (host(units={"bird": Unit(installed=False)}), [(Fix.PREPARE_HOST, "")]),
    "another tool's key": (host(f"oom_score = 5\n{AS_0_1_0_WROTE_IT}"), []),
    "Slipway's key": (host(AS_0_1_0_WROTE_IT.replace("true", "false")), [(Fix.CONFIGURE_CONTAINERD, "containerd")]),
    "an adopted host's containerd": (host("", marker={"kept": TOML}), []),
    "no TOML": (host("[", copied={TOML}), [(Fix.RESTORE_FILE, "containerd")]),
    "no TOML and no copy": (host("["), [(Fix.BY_HAND, "")]),
}


@pytest.mark.parametrize(("facts", "expected"), CASES.values(), ids=CASES)
def test_each_difference_of_a_host_gets_the_smallest_repair(facts, expected):
    assert fixes(facts) == expected
    assert all(bool(each.remedy) == (each.fix == Fix.BY_HAND) for each in host_drift.find(facts, SPEC.settings))


@pytest.mark.parametrize(
    "own", ["", "version = 3\n", 'version = 3\n[plugins."io.containerd.cri.v1.runtime".cni]\nbin_dirs = ["/x"]']
)
def test_what_slipway_has_merged_into_containerds_file_is_no_drift(own):
    settings = Cluster.model_validate({"version": "1.34.3", "containerd": {"dataDir": "/data"}})
    merged = containerd_config.merge(settings, "pause", RuntimeFacts({TOML: own}))
    assert containerd_config.changed_keys(RuntimeFacts(merged.files, merged.written), adopted=False) == {}


def test_lost_credentials_need_no_reset():
    def seen(facts):
        return plan.ObservedState(facts, node(), members("h"))

    assert not plan.loses_data(SPEC, seen(host(files={KUBELET_KUBECONFIG: "missing"})))
    crashing = dataclasses.replace(host(lacks_kubelet_certificate=True), active=frozenset())
    assert plan.steps(SPEC, seen(crashing)) == [plan.Step.BOOTSTRAP_KUBELET]


def test_state_and_the_preview_stay_short_and_plain():
    text = drift.summary(Drift(f'/etc/"{number}" is missing') for number in range(100))
    assert text.endswith('/etc/"11" is missing; and 88 more')
    (change,) = properties.drift({"drift": text})
    assert change.label == "repair: /etc/?0? is missing, and more"


def recorded():
    """Every object, as it is after Slipway has recorded it."""
    pods = {"replicas": 2, "template": {"spec": {"containers": [{"image": "a", "resources": {}}]}}}
    live = {key: each.reference | {"spec": copy.deepcopy(pods), "data": {"a": "b"}} for key, each in OBJECTS.items()}
    for key, each in object_drift.by_key(object_drift.to_record(live)).items():
        live[key]["metadata"] = each["metadata"]
    return live


def found(live, inventory=OBJECTS, **settings):
    cluster = Cluster.model_validate({"version": "1.34.3", "network": "routed", **settings})
    return [each.text for each in object_drift.find(cluster, inventory, live.values())]


def test_an_edit_is_drift_unless_it_is_the_users_to_make_or_kubeadms_or_another_controllers():
    live = recorded()
    container = live[COREDNS]["spec"]["template"]["spec"]["containers"][0]
    live[COREDNS]["spec"]["replicas"], container["resources"], live["ConfigMap/coredns"]["data"] = 7, {"a": 1}, {}
    live[COREDNS]["metadata"]["managedFields"] = [{"manager": "k9s"}, {"manager": "x", "subresource": "scale"}]
    assert found(live) == []
    container["image"] = "b"
    assert found(live) == ["the Deployment coredns was edited"]
    assert not object_drift.to_record(live)

    repaired = object_drift.repaired([Drift("", Fix.RESTORE_OBJECT, COREDNS)], live[COREDNS], recorded()[COREDNS])
    (restored,) = repaired["spec"]["template"]["spec"]["containers"]
    assert (repaired["spec"]["replicas"], restored["resources"], restored["image"]) == (7, {"a": 1}, "a")

    for metadata in ({"managedFields": [{"manager": "argocd-controller"}]}, {"annotations": {}}):
        assert found(live | {COREDNS: live[COREDNS] | {"metadata": live[COREDNS]["metadata"] | metadata}}) == []


def test_a_withdrawn_kubelet_configuration_is_neither_drift_nor_recorded():
    live = recorded()
    live["ConfigMap/kubelet-config"]["data"] = {"kubelet": "earlier"}
    annotations = live["ConfigMap/kubelet-config"]["metadata"]["annotations"]
    annotations["slipway/withdrawn"] = "later"
    assert found(live) == []
    del annotations[DIGEST]
    assert not object_drift.to_record(live)


def test_an_add_on_is_missed_only_if_it_is_slipways_and_still_wanted():
    live = {key: each for key, each in recorded().items() if key not in (COREDNS, KUBE_PROXY)}
    assert found(live) == ["the DaemonSet kube-proxy is missing", "the Deployment coredns is missing"]
    assert found(live, None) == found(live, list(live)) == []
    assert found(live, network="none", kubeadmPatches={"clusterConfiguration": {"dns": {"disabled": True}}}) == []
    assert found(live, [KUBE_PROXY], kubeProxy=False) == []
