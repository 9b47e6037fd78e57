"""Reading a cluster that runs already, from fakes for what its hosts would tell."""

import dataclasses
import json

import pytest

from slipway.contract.kubeadm import Adoption
from slipway.errors import SlipwayError
from slipway.host.containerd_facts import RuntimeFacts
from slipway.host.facts import HostMarker, Interface
from slipway.host.files.kubeadm_config import SEPARATE_SIGNER
from slipway.provider.kubeadm.adoption import compare, describe, unsupported
from slipway.provider.kubeadm.adoption.discovery import DiscoveredCluster, DiscoveredHost, parse_flags
from slipway.provider.kubeadm.authority.keys import Keys
from slipway.provider.kubeadm.decide import plan
from slipway.settings.cluster import Cluster
from slipway.settings.core import loader
from slipway.settings.versions import Version
from tests.provider import cases
from tests.support import discovered

VERSION = Version(1, 33, 4)
ADDRESSES = {"cp-1": "192.0.2.1", "cp-2": "192.0.2.2", "w-1": "192.0.2.3"}
ROLE, UNBALANCED = "node-role.kubernetes.io/control-plane", "node.kubernetes.io/exclude-from-external-load-balancers"
TAINT = {"key": ROLE, "effect": "NoSchedule"}


def survey(*, leaders=None, texts=None, facts=None, nodes=None, stored=None, **objects):
    """`leaders` changes every control plane; `texts`, `facts` and `nodes` change single hosts, by name."""
    hosts, listed = {}, {}
    for name, address in ADDRESSES.items():
        leads = name.startswith("cp-")
        told = discovered.control_plane(name, address, **leaders or {}) if leads else discovered.worker()
        running = {
            "interfaces": {address: Interface("eth0", 1500)},
            "remnants": ("/etc/kubernetes/kubelet.conf",),
            "active": frozenset({"kubelet", "containerd"}),
            "kubelet": VERSION,
            "control_plane": VERSION if leads else None,
        }
        told = {key: text for key, text in (told | (texts or {}).get(name, {})).items() if text is not None}
        hosts[name] = DiscoveredHost(cases.blank_host(**running | (facts or {}).get(name, {})), told)
        marks = {"labels": {ROLE: "", UNBALANCED: ""}, "taints": (TAINT,)} if leads else {}
        listed[name] = cases.node(
            name, **{"address": address, "version": VERSION} | marks | (nodes or {}).get(name, {})
        )
    return DiscoveredCluster(hosts, listed, discovered.objects(stored, **objects))


def adoption(seen, nodes=None, external=None, **cluster):
    described = describe.describe(seen)
    listed = {
        name: {"role": "worker", "login": {"address": name}, "privateAddress": ADDRESSES[name]}
        | node
        | (nodes or {}).get(name, {})
        for name, node in described.nodes.items()
    }
    settings = described.cluster | cluster
    return Adoption.model_validate(
        {"settings": settings, "endpoint": settings.get("endpoint"), "externalEndpoint": external, "nodes": listed}
    )


def objections(seen, wanted=None):
    stages = [lambda: unsupported.of_hosts(seen.hosts), lambda: unsupported.of_cluster(seen)]
    stages.append(
        lambda: (
            each for check in (compare.of_nodes, compare.of_cluster) for each in check(wanted or adoption(seen), seen)
        )
    )
    return next(filter(None, ("\n".join(each.cause for each in stage()) for stage in stages)), "")


def valid(seen):
    described = describe.describe(seen)
    nodes = {name: {"address": ADDRESSES[name], **node} for name, node in described.nodes.items()}
    assert loader.read({"cluster": described.cluster, "nodes": nodes}).errors == []
    assert objections(seen) == ""
    return described


def test_flags_are_read_however_they_are_written():
    words = ["kubelet", "--a=b=c", "--d", "e", "--f", "-v=2", "--g=", "--a=again"]
    assert parse_flags(words) == [("a", "b=c"), ("d", "e"), ("f", "true"), ("v", "2"), ("g", ""), ("a", "again")]


def test_a_plain_cluster_gives_a_short_file():
    described = valid(survey())
    networks = {"podCidr": "10.244.0.0/16", "serviceCidr": "10.96.0.0/12", "network": "none"}
    assert described.cluster == {"version": "1.33.4", "endpoint": "api.example.test:6443", "hardened": False} | networks
    assert described.nodes == {"cp-1": {"role": "control-plane"}, "cp-2": {"role": "control-plane"}, "w-1": {}}


def test_a_cluster_in_kubesprays_manner_keeps_its_own():
    ssl = "/etc/kubernetes/ssl"
    server = {"kubelet-certificate-authority": f"{ssl}/ca.crt", "encryption-provider-config": f"{ssl}/secrets.yaml"}
    manager = {"allocate-node-cidrs": None, "node-cidr-mask-size-ipv4": 25, "bind-address": "0.0.0.0"}
    mounts = {"audit-logs": ["/var/log/kubernetes/audit", "/var/log/audit"]}
    x509 = {"x509": {"clientCAFile": f"{ssl}/ca.crt"}}
    texts = {
        name: discovered.worker(
            f"--node-ip={ip}", "--v=2", address=ip, clusterDNS=["169.254.25.10"], authentication=x509
        )
        | {"pki": ssl}
        for name, ip in ADDRESSES.items()
    }
    seen = survey(
        leaders={
            "pki": ssl,
            "server": server,
            "manager": manager,
            "mounts": mounts,
            "names": ["::1", "lb.example.test"],
        },
        texts=texts,
        stored={"certificatesDir": ssl, "clusterName": "cluster.local", "dns": {"imageTag": "v1.12.0"}},
        proxy={
            "mode": "ipvs",
            "hostnameOverride": "cp-1",
            "conntrack": {"maxPerCore": 0, "min": None},
            "portRange": "",
        },
        dns=False,
    )
    described = valid(seen)
    cluster = described.cluster
    assert cluster["apiServer"] == {
        "certSANs": ["lb.example.test"],
        "extraArgs": {"kubelet-certificate-authority": "/etc/kubernetes/pki/ca.crt"},
    }
    assert cluster["controllerManager"] == {"extraArgs": {"allocate-node-cidrs": "false", "bind-address": "0.0.0.0"}}
    assert cluster["nodeCidrMaskSize"] == 25
    assert cluster["kubelet"] == {"config": {"clusterDNS": ["169.254.25.10"]}, "extraArgs": {"v": "2"}}
    assert described.nodes["w-1"] == {"kubelet": {"config": {"address": "192.0.2.3"}}}
    volume = {"name": "audit-logs", "hostPath": "/var/log/kubernetes/audit", "mountPath": "/var/log/audit"}
    assert cluster["kubeadmPatches"] == {
        "clusterConfiguration": {
            "apiServer": {"extraVolumes": [volume], "certSANs": ["::1"]},
            "clusterName": "cluster.local",
            "dns": {"imageTag": "v1.12.0", "disabled": True},
        },
        "kubeProxyConfiguration": {"mode": "ipvs", "conntrack": {"maxPerCore": 0}},
    }


def test_a_flag_that_is_given_twice_keeps_both_values_in_order():
    issuers = ["https://new.example.test", "https://kubernetes.default.svc.cluster.local"]
    texts = {}
    for name in ("cp-1", "cp-2"):
        manifest = json.loads(discovered.control_plane(name, ADDRESSES[name])["manifest/kube-apiserver"])
        manifest["spec"]["containers"][0]["args"] = [f"--service-account-issuer={each}" for each in issuers]
        texts[name] = {"manifest/kube-apiserver": json.dumps(manifest)}
    patch = valid(survey(texts=texts)).cluster["kubeadmPatches"]["clusterConfiguration"]
    assert [each["value"] for each in patch["apiServer"]["extraArgs"]] == issuers


def test_both_address_families_are_read_and_must_be_in_the_file():
    pods, services = ["10.244.0.0/16", "fd00:1::/104"], ["10.96.0.0/12", "fd00:2::/112"]
    manager = {"cluster-cidr": ",".join(pods), "node-cidr-mask-size-ipv6": 116}
    seen = survey(leaders={"manager": manager, "server": {"service-cluster-ip-range": ",".join(services)}})
    cluster = valid(seen).cluster
    assert [cluster[key] for key in ("podCidr", "serviceCidr", "nodeCidrMaskSizeIpv6")] == [pods, services, 116]
    assert "cluster.podCidr is 10.244.0.0/16, and" in objections(seen, adoption(seen, podCidr=pods[0]))
    assert "node-cidr-mask-size-ipv6" in objections(seen, adoption(seen, nodeCidrMaskSizeIpv6=None))


def test_labels_and_taints_stay_as_they_are():
    labels = {"rack": "a", "kubernetes.io/os": "linux", "nvidia.com/gpu": "1", "node-role.kubernetes.io/db": ""}
    taints = (
        {"key": "db", "effect": "NoSchedule"},
        {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"},
    )
    nodes = {"w-1": {"labels": labels, "taints": taints}, "cp-1": {"taints": ()}, "cp-2": {"labels": {ROLE: ""}}}
    assert valid(survey(nodes=nodes)).nodes == {
        "cp-1": {"role": "control-plane", "schedulable": True, "labels": {UNBALANCED: ""}},
        "cp-2": {"role": "control-plane", "schedulable": True, "taints": [f"{ROLE}:NoSchedule"]},
        "w-1": {"labels": {"node-role.kubernetes.io/db": "", "rack": "a"}, "taints": ["db:NoSchedule"]},
    }


def test_only_annotations_that_slipway_recorded_are_imported():
    record = json.dumps({"labels": [], "taints": [], "annotations": ["ours", "deleted"]})
    nodes = {"w-1": {"annotations": {"slipway/owned": record, "ours": "1", "theirs": "2"}}}
    assert describe.describe(survey(nodes=nodes)).nodes["w-1"]["annotations"] == {"ours": "1"}


def test_containerds_settings_are_found_and_an_adoption_cannot_change_them():
    own = {"dataDir": "/data"}
    digest = plan.configured(Cluster(version=str(VERSION), containerd=own))
    seen = survey(facts={"w-1": {"runtime": RuntimeFacts(settings=json.dumps(own), configured=digest)}})
    assert [node.get("containerd") for node in describe.describe(seen).nodes.values()] == [None, None, own]
    assert not objections(seen)
    assert "containerd of w-1 runs with other" in str(objections(seen, adoption(seen, {"w-1": {"containerd": {}}})))


def test_mirrors_and_the_proxy_come_from_containerd():
    texts = {
        "file/etc/containerd/certs.d/docker.io/hosts.toml": 'server = "https://x"\n[host."https://mirror.example.test"]',
        "file/etc/containerd/certs.d/quay.io/hosts.toml": "not TOML",
        "proxy": "HTTP_PROXY=proxy.example.test:3128\0no_proxy=localhost, 10.0.0.0/8,.svc\0",
    }
    cluster = valid(survey(texts={"cp-1": texts})).cluster
    assert cluster["mirrors"] == {"registries": {"docker.io": "https://mirror.example.test"}}
    assert cluster["proxy"] == {"http": "http://proxy.example.test:3128", "noProxy": ["10.0.0.0/8", ".svc"]}


KMS = json.dumps({"resources": [{"providers": [{"kms": {}}]}]})
OTHER_FLAG = {"manifest/kube-scheduler": discovered.manifest({"v": 4})}


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"texts": {"w-1": {"distributions": "/var/lib/k0s/pki"}}, "facts": {"w-1": {"remnants": ()}}}, "w-1 runs k0s"),
        ({"texts": {"cp-1": {"manifest/etcd": None}}}, "cp-1 uses an external etcd"),
        ({"leaders": {"server": {"etcd-servers-overrides": "/events#https://e"}}}, "external etcd"),
        ({"leaders": {"etcd": {"data-dir": "/data/etcd"}}}, "etcd's data in /data/etcd"),
        ({"leaders": {"pki": "/srv/pki"}, "texts": {"cp-1": {"pki": discovered.PKI}}}, "certificates in /srv/pki"),
        ({"texts": {"cp-2": {"missing": f"{discovered.PKI}/ca.key"}}}, "cp-2 has an external certificate authority"),
        ({"texts": {"cp-1": {"flag/encryption-provider-config": KMS}}}, "KMS plugin"),
        ({"texts": {"cp-1": {"flag/encryption-provider-config": "resources: []"}}}, "their encryption configuration"),
        ({"texts": {"w-1": {"authority": "another"}}}, "different clusters"),
        ({"stored": {"kubernetesVersion": "v1.30.2"}}, "Kubernetes 1.30.2"),
        ({"facts": {"w-1": {"kubelet": Version(1, 32, 0)}}}, "w-1 has 1.32.0"),
        ({"stored": {"controlPlaneEndpoint": ""}}, "controlPlaneEndpoint is unset"),
        (
            {"stored": {"networking": {}}, "leaders": {"manager": {"cluster-cidr": None}}},
            "no record of the pod network",
        ),
        ({"texts": {"w-1": discovered.worker("--container-runtime-endpoint=unix:///run/crio/crio.sock")}}, "crio.sock"),
        ({"texts": {"w-1": discovered.worker(cgroupDriver="cgroupfs")}}, "cgroup driver of w-1 is cgroupfs"),
        ({"texts": {"w-1": {"kubelet/command": None}}}, "w-1 runs no kubelet"),
        ({"texts": {"cp-2": OTHER_FLAG}}, "cp-1 and cp-2 differ in scheduler.extraArgs.v"),
        ({"leaders": {"server": {"advertise-address": "10.0.0.9"}}}, "its API server is at 10.0.0.9"),
        ({"nodes": {"w-1": {"address": "192.0.2.99"}}}, "no node of this one"),
    ],
)
def test_what_cannot_be_managed_is_refused_by_name(changes, named):
    assert named in objections(survey(**changes))


def test_a_control_plane_that_runs_must_be_listed():
    seen = survey()
    del seen.hosts["cp-2"]
    assert "control plane cp-2" in objections(seen)
    seen.nodes["cp-2"] = dataclasses.replace(seen.nodes["cp-2"], ready=False)
    assert objections(seen) == ""


@pytest.mark.parametrize(
    ("edits", "named"),
    [
        ({"version": "1.34.3"}, "cluster.version is 1.34.3, and the cluster's is 1.33.4"),
        ({"podCidr": "10.1.0.0/16"}, "cluster.podCidr"),
        ({"network": "cilium"}, "install the cilium network"),
        ({"endpoint": "other.example.test"}, "the endpoint is other.example.test:6443"),
        ({"apiServer": {"certSANs": "old.example.test"}}, "apiServer.extraArgs.event-ttl"),
        ({"apiServer": {"extraArgs": {"event-ttl": "planted"}}}, "certSANs lacks old.example.test"),
        ({"external": "new.example.test"}, "not made out to new.example.test"),
        ({"external": "127.0.0.1:1"}, "not made out to 127.0.0.1"),
        ({"kubeProxy": False}, "proxy.disabled"),
        ({"encryption": {"keyRevision": 2}}, "encryption.keyRevision"),
        ({"containerd": {"version": "2.1.0"}}, "has containerd"),
        ({"nodes": {"w-1": {"role": "control-plane"}}}, "nodes.w-1.role"),
        ({"nodes": {"w-1": {"privateAddress": "192.0.2.9"}}}, "nodes.w-1.privateAddress"),
        ({"nodes": {"w-1": {"kubelet": {"config": {"maxPods": 9}}}}}, "w-1 runs with another kubelet.config.maxPods"),
    ],
)
def test_a_file_that_does_not_say_what_runs_is_refused(edits, named):
    seen = survey(leaders={"server": {"event-ttl": "planted"}, "names": ["old.example.test"]})
    said = objections(seen, adoption(seen, **edits))
    assert named in said
    assert "planted" not in said


def test_rotated_cas_keep_their_revision():
    authority = Keys.generate(3, {}).authority
    texts = {name: {"authority": authority} for name in ADDRESSES}
    seen = survey(leaders={"manager": SEPARATE_SIGNER}, texts=texts)
    assert valid(seen).cluster == valid(survey()).cluster | {"ca": {"revision": 3}}
    for other in (1, 2, 4):
        said = objections(seen, adoption(seen, ca={"revision": other}))
        assert f"cluster.ca.revision is {other}, and the cluster's is 3" in said


def test_slipways_own_local_proxy_is_recognised():
    built = {name: {"marker": HostMarker("id", name, phase="joined", applied="other")} for name in ADDRESSES}
    texts = {"cp-1": {"units": "slipway-local-proxy"}}
    seen = survey(facts=built, texts=texts, stored={"controlPlaneEndpoint": "127.0.0.1:7445"})
    cluster = describe.describe(seen).cluster
    assert (cluster["localProxy"], cluster.get("endpoint"), objections(seen)) == (True, None, "")


def test_slipways_own_cluster_is_recognised_and_loses_nothing_unasked():
    built = {name: {"marker": HostMarker("id", name, phase="joined", applied="other")} for name in ADDRESSES}
    keepalived = "virtual_router_id 7\n virtual_ipaddress {\n 192.0.2.5/32\n }"
    texts = {"cp-1": {"units": "slipway-routes\nslipway-scheduled-backup.timer", "keepalived": keepalived}}
    seen = survey(facts=built, texts=texts, stored={"controlPlaneEndpoint": "192.0.2.5:6443"})
    cluster = describe.describe(seen).cluster
    assert [cluster.get(key) for key in ("virtualIp", "virtualRouterId", "network", "endpoint")] == [
        "192.0.2.5",
        7,
        "routed",
        None,
    ]
    assert objections(seen) == "cp-1 has scheduled backups, which this stack would remove"
    wanted = adoption(seen, {"cp-1": {"has": ["backup"]}})
    assert objections(seen, wanted) == ""
    assert compare.host_markers(wanted, seen)["w-1"] == {"applied": plan.applied(wanted.settings, "worker", None)}


@pytest.mark.parametrize(
    ("marker", "adopt"), [({"phase": "found"}, False), ({"phase": "found"}, True), ({"place": "x"}, True)]
)
def test_no_plan_resets_a_host_that_is_being_adopted(marker, adopt):
    spec = cases.node_spec(settings={"adopt": adopt})
    with pytest.raises(SlipwayError, match="cluster.adopt"):
        plan.steps(spec, plan.ObservedState(cases.joined_host(spec, marker), cases.node()))


@pytest.mark.parametrize(("revision", "steps"), [(0, []), (1, [plan.Step.RECONFIGURE, plan.Step.PATCH])])
def test_an_adopted_kubelet_is_handed_over_before_its_host_is_patched(revision, steps):
    spec = cases.node_spec(maintenance={"revision": revision})
    assert plan.steps(spec, plan.ObservedState(cases.joined_host(spec, {"foreign": "-"}), cases.node())) == steps


def test_what_a_new_cluster_could_not_have_is_adopted_as_it_runs():
    config = json.loads(discovered.worker()["kubelet/config"]) | {"maxPod": 9, "imageGCHighThresholdPercent": 70}
    described = valid(survey(texts={"w-1": {"kubelet/config": json.dumps(config)}}))
    assert described.cluster["uncheckedKeys"] == ["imageGCHighThresholdPercent", "maxPod"]
    assert "uncheckedKeys" not in valid(survey()).cluster


def test_a_cluster_is_adopted_as_hardened_only_if_slipway_hardened_it():
    assert objections(survey(), adoption(survey(), hardened=True)).startswith("the cluster is not hardened")
    built = {name: {"marker": HostMarker("id", name, phase="joined", applied="other")} for name in ADDRESSES}
    kubelet = discovered.worker(serverTLSBootstrap=True)
    texts = {name: kubelet | {"units": "slipway-approve-kubelets"} for name in ("cp-1", "cp-2")}
    server = {"profiling": "false", "kubelet-certificate-authority": "/etc/kubernetes/pki/ca.crt", "v": "2"}
    seen = survey(facts=built, texts=texts, leaders={"server": server})
    described = describe.describe(seen)
    assert described.cluster["apiServer"] == {"extraArgs": {"v": "2"}}
    assert described.cluster.keys().isdisjoint({"hardened", "kubelet"})
    assert described.nodes["w-1"]["kubelet"] == {"config": {"serverTLSBootstrap": False}}
