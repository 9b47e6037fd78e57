"""What `slipway status` makes of facts. Each case changes one thing in a healthy cluster."""

import base64
import dataclasses
import json
from datetime import UTC, datetime
from ipaddress import IPv4Address, ip_interface

import pytest

from slipway.contract.kubeadm import ClusterSpec, ClusterState, HostState
from slipway.errors import SlipwayError, UnreachableError
from slipway.host.inventory_facts import InventoryFacts, Unit
from slipway.provider.kubeadm.act import prepare
from slipway.provider.kubeadm.decide import backups, network_check
from slipway.provider.kubeadm.observe.cluster_facts import EtcdMember
from slipway.provider.kubeadm.observe.etcd_facts import EtcdFacts
from slipway.provider.kubeadm.status import api_facts, report
from slipway.provider.kubeadm.status.api_facts import ApiFacts
from slipway.provider.kubeadm.status.checks.control_plane import COMPONENTS
from slipway.provider.kubeadm.status.expected import COREDNS, KUBE_PROXY, Expected, Workload, add_on_workloads
from slipway.provider.kubeadm.status.facts import Observed
from slipway.provider.kubeadm.status.host_facts import Answer, Disk, HostHealth
from slipway.settings.backup import Backup
from tests.provider.cases import blank_host, host_spec, joined_host, node_spec
from tests.support.simulated_health import DNS_POD, DNS_SERVICE, workload

NOW, LONG_AGO, JUST_NOW = datetime(2027, 1, 1, 12, tzinfo=UTC), "2026-06-01T00:00:00Z", "2027-01-01T11:59:30Z"
ADDRESSES = {"cp-1": "192.0.2.1", "cp-2": "192.0.2.2", "cp-3": "192.0.2.3", "w-1": "192.0.2.11", "w-2": "192.0.2.12"}
SERVERS, VIRTUAL_IP, GIB = ("cp-1", "cp-2", "cp-3"), "192.0.2.100", 2**30
QUERY = network_check.dns_query("kubernetes.default.svc.cluster.local")
REPLY = QUERY + IPv4Address("10.96.0.1").packed
POD, SERVICE, API = "10.244.0.2:53", "10.96.0.10:53", "10.96.0.1:443"
MANIFESTS = tuple(f"/etc/kubernetes/manifests/{name}.yaml" for name in (*COMPONENTS, "etcd"))
S3 = {"endpoint": "https://s3.example.net", "bucket": "backups", "accessKeyId": "a", "secretAccessKey": "b"}
BACKUP = Backup.model_validate({"recipients": ["age1" + "q" * 58], "s3": S3})
WITHDRAWN = {"annotations": {"slipway/withdrawn": "{}"}}
WEB, AGENT = Workload("Deployment", "apps", "web"), Workload("DaemonSet", "apps", "agent")


class Cluster:
    """Three control planes and two workers, all healthy until a method changes that."""

    def __init__(self):
        self.settings = {"version": "1.34.3", "network": "routed", "virtualIp": VIRTUAL_IP}
        self.dates = {"kubeconfig_expires": "2027-12-01", "authority_expires": "2036-01-01"}
        self.seen = {"archives": ["20270101T090000Z-c.tar.gz.age"], "unreachable": {}}
        self.add_ons, self.refusals, self.nodes, self.specs, self.deployed = [], {}, {}, {}, {}
        self.prepared = {}
        self.objects = {api_facts.DNS_PODS: {"items": [DNS_POD]}, api_facts.DNS_SERVICES: {"items": [DNS_SERVICE]}}
        self.objects |= {each.path: workload(each.kind, each.name) for each in (COREDNS, KUBE_PROXY)}
        running = blank_host(active={"containerd", "kubelet", "bird"})
        replies = {POD: REPLY, SERVICE: REPLY, API: b""}
        self.hosts = {name: HostHealth(running, replies=replies, calls_services=True) for name in ADDRESSES}
        members = tuple(EtcdMember(n, name, ADDRESSES[name], True) for n, name in enumerate(SERVERS, 1))
        for number, name in enumerate(SERVERS, 1):
            self.host(name, etcd=EtcdFacts(number, "3.6.5", 1, GIB // 8, GIB // 16, 2 * GIB, members=members))
            self.facts(name, remnants=MANIFESTS)
        self.facts("cp-1", networks={"eth0": [ip_interface(f"{VIRTUAL_IP}/32")]})
        for name in ADDRESSES:
            self.node(name)

    def host(self, *names, **changes):
        self.hosts |= {name: dataclasses.replace(self.hosts[name], **changes) for name in names}

    def facts(self, name, **changes):
        self.host(name, facts=dataclasses.replace(self.hosts[name].facts, **changes))

    def etcd(self, *names, **changes):
        for name in names or [name for name, host in self.hosts.items() if host.etcd]:
            self.host(name, etcd=dataclasses.replace(self.hosts[name].etcd, **changes))

    def stop_member(self, name):
        members = self.hosts[name].etcd.members
        self.etcd(members=tuple(dataclasses.replace(each, healthy=each.name != name) for each in members))
        self.host(name, etcd=None)

    def node(self, name, ready=True, version="1.34.3", created=LONG_AGO, condition="", taint="", labels=None):
        conditions = [{"type": "Ready", "status": str(ready), "message": "its reason"}]
        self.nodes[name] = {
            "metadata": {"name": name, "resourceVersion": "1", "creationTimestamp": created, "labels": labels or {}},
            "spec": {"taints": [{"key": taint, "effect": "NoSchedule"}] if taint else []},
            "status": {
                "conditions": [*conditions, {"type": condition, "status": "True"}],
                "addresses": [{"type": "InternalIP", "address": ADDRESSES.get(name, "192.0.2.50")}],
                "nodeInfo": {"kubeletVersion": version},
            },
        }

    def power_off(self, name):
        del self.hosts[name]
        self.seen["unreachable"][name] = UnreachableError("cannot reach it", "Check it.")

    def silence(self, name, *addresses):
        self.host(name, replies={key: value for key, value in self.hosts[name].replies.items() if key not in addresses})

    def pods(self, of, *pods, **more):
        """Each pod is its node, why it is not ready, and since when."""
        owner = {"kind": "ReplicaSet", "name": f"{of.name}-5d4"} if of.kind == "Deployment" else of._asdict()
        live = workload(of.kind, of.name, sum(not pod[1] for pod in pods), len(pods), of.namespace)
        live["spec"] |= more.get("spec", {})
        live["metadata"]["labels"] = more.get("labels", {})
        items = [
            {
                "metadata": {"name": f"pod-{n}", "uid": "u", "creationTimestamp": since, "ownerReferences": [owner]},
                "spec": {"nodeName": node} if node else {},
                "status": {
                    "conditions": [{"type": "Ready", "status": str(not why)}],
                    "containerStatuses": [{"state": {"waiting": {"reason": why}} if why else {}}],
                },
            }
            for n, (node, why, since) in enumerate(pods)
        ]
        self.add_ons.append(of)
        self.objects |= {of.path: live, api_facts.pods_path(live): {"items": items}}

    def lease(self, renewed):
        self.objects[api_facts.LEASES["kube-scheduler"]] = {"spec": {"renewTime": renewed, "leaseDurationSeconds": 15}}

    def metallb(self, *selectors):
        labels = {"app.kubernetes.io/name": "metallb", "app.kubernetes.io/component": "speaker"}
        self.pods(AGENT, ("w-1", "", LONG_AGO), labels=labels)
        peer = {"peerAddress": "192.0.2.254", "nodeSelectors": selectors}
        self.objects[api_facts.METALLB_PEERS] = {"items": [{"spec": peer}]}

    def kube_vip(self):
        variable = {"name": "bgp_peers", "value": "192.0.2.254:65000:$(password_0):false,[2001:db8::1]:65000::false"}
        self.pods(AGENT, ("w-1", "", LONG_AGO), spec={"template": {"spec": {"containers": [{"env": [variable]}]}}})

    def cilium(self, state):
        status = {"bgpInstances": [{"peers": [{"peerAddress": "192.0.2.254", "peeringState": state}]}]}
        self.objects[api_facts.CILIUM_BGP[0]] = {"items": [{"metadata": {"name": "w-1"}, "status": status}]}

    def observed(self):
        objects = {api_facts.NODES: {"items": list(self.nodes.values())}, **self.objects}
        objects = {path: body for path, body in objects.items() if path not in self.refusals}
        api = ApiFacts() if "api_failures" in self.seen else ApiFacts(objects, self.refusals)
        return Observed(NOW, api, hosts=self.hosts, **self.seen)

    def report(self):
        roster = {
            name: {
                "login": {"address": ip},
                "role": "control-plane" if name in SERVERS else "worker",
                "privateAddress": ip,
            }
            | self.specs.get(name, {})
            for name, ip in ADDRESSES.items()
        }
        known = {"clusterId": "c", "name": "x", "version": "1.34.3", "settings": self.settings, "roster": roster}
        fixed = {"version": "1.34.3", "endpoint": "api:6443", "url": "u", "kubeconfig": "k", "authority_hash": "h"}
        nodes = {"other": node_spec(backup=BACKUP), **self.deployed}
        expected = Expected(
            ClusterSpec.model_validate(known), ClusterState(**fixed, **self.dates), nodes, self.add_ons, self.prepared
        )
        return report.of_cluster(expected, self.observed())


def certificate(start, end):
    return tuple(datetime.fromisoformat(f"{day}T00:00Z") for day in (start, end))


PROBLEMS = {
    "no control plane answers (cp-1: down)": lambda c: c.seen.update(api_failures={"cp-1": "down"}),
    "the API refuses Slipway's administrator: forbidden": lambda c: c.refusals.update({api_facts.NODES: "forbidden"}),
    "cluster.kubelet.config was withdrawn": lambda c: c.objects.update(
        {api_facts.KUBELET_CONFIG: {"kind": "ConfigMap", "metadata": {"name": "kubelet-config", **WITHDRAWN}}}
    ),
    "w-1: cannot reach it": lambda c: c.power_off("w-1"),
    "kube-scheduler on cp-2 is not running: bad flag": lambda c: c.host(
        "cp-2", answers={"kube-scheduler": Answer(7, 0)}, crashes={"kube-scheduler": "bad flag"}
    ),
    "kube-apiserver on cp-1 is not healthy, because these checks fail: etcd": lambda c: c.host(
        "cp-1", answers={"kube-apiserver": Answer(0, 500, "etcd")}
    ),
    "kube-scheduler has had no leader since": lambda c: c.lease("2027-01-01T11:58:00.000000Z"),
    "no control plane holds the virtual IP": lambda c: c.facts("cp-1", networks={}),
    "is on several hosts: cp-1, cp-3": lambda c: c.facts("cp-3", networks=c.hosts["cp-1"].facts.networks),
    "the API at api:6443 cannot be reached from w-2": lambda c: c.host("w-2", answers={"endpoint": Answer(28, 0)}),
    "etcd is full (alarm NOSPACE)": lambda c: c.etcd(alarms={"NOSPACE"}, size=2 * GIB),
    "etcd is nearly full; on cp-2 it takes 2.0 GiB of 2.0 GiB": lambda c: c.etcd("cp-2", size=2 * GIB - 1),
    "etcd has raised the alarm CORRUPT": lambda c: c.etcd(alarms={"CORRUPT"}),
    "the etcd member of cp-3 is unhealthy: it does not answer": lambda c: c.stop_member("cp-3"),
    "the etcd member of cp-3 is missing": lambda c: c.etcd(members=c.hosts["cp-1"].etcd.members[:2]),
    "stray member at 192.0.2.9": lambda c: c.etcd(
        members=(*c.hosts["cp-1"].etcd.members, EtcdMember(9, "", "192.0.2.9", False))
    ),
    "etcd has no leader": lambda c: c.etcd(leader=0),
    "w-1: containerd runs, but fails its health check": lambda c: c.host("w-1", runtime_is_silent=True),
    "w-1: kubelet runs, but fails its health check": lambda c: c.host("w-1", answers={"kubelet": Answer(28, 0)}),
    "w-1: the disk at / is full, with 1.0 GiB": lambda c: c.host("w-1", disks=[Disk(40 * GIB, GIB, 0, 0, "/")]),
    "is full, with 3 of 1000 inodes": lambda c: c.host("w-1", disks=[Disk(GIB, GIB, 1000, 3, "/")]),
    "the disk of /var/log is read-only": lambda c: c.host("w-1", read_only=["/var/log"]),
    "w-2: its clock is 10 minutes behind": lambda c: c.facts("w-2", clock_ahead=-600),
    "w-1 is Missing": lambda c: c.nodes.pop("w-1"),
    "w-1 is NotReady: its reason": lambda c: c.node("w-1", ready=False, created=JUST_NOW),
    "burst-1 is NotReady": lambda c: c.node("burst-1", ready=False),
    "w-1 reports DiskPressure": lambda c: c.node("w-1", condition="DiskPressure"),
    "w-1 runs 1.33.4, not 1.34.3": lambda c: c.node("w-1", version="1.33.4"),
    "the Deployment apps/web is missing": lambda c: c.add_ons.append(WEB),
    "the Deployment coredns is scaled to zero": lambda c: c.pods(COREDNS),
    "has 1 of 2 pods available: pod-1 on w-2: CrashLoopBackOff": lambda c: c.pods(
        KUBE_PROXY, ("w-1", "", LONG_AGO), ("w-2", "CrashLoopBackOff", JUST_NOW)
    ),
    "apps/web has 0 of 1 pods available": lambda c: c.pods(WEB, ("w-1", "ContainerCreating", JUST_NOW)),
    "kube-proxy on w-1 is not healthy": lambda c: c.host("w-1", answers={"kube-proxy": Answer(0, 503)}),
    "Services do not work on w-1": lambda c: c.silence("w-1", API),
    "no pod traffic passes between cp-1 and w-1, w-2": lambda c: [c.silence(name, POD) for name in ("w-1", "w-2")],
    "the DNS pod at 10.244.0.2:53 on cp-1 answers no node": lambda c: [c.silence(name, POD) for name in ADDRESSES],
    "the DNS Service at 10.96.0.10:53 does not answer on w-2": lambda c: c.silence("w-2", SERVICE),
    "DNS does not resolve kubernetes.default": lambda c: c.host("w-1", replies={POD: QUERY, SERVICE: QUERY, API: b""}),
    "the BGP session of w-1 with 192.0.2.254 is down (Active)": lambda c: c.host(
        "w-1", bgp_down={"192.0.2.254": "Active"}
    ),
    "with 192.0.2.254 is down (idle)": lambda c: c.cilium("idle"),
    "session of w-1 with 192.0.2.254 is down": lambda c: c.metallb(
        {"matchExpressions": [{"key": "rack", "operator": "NotIn", "values": ["b"]}]}
    ),
    "session of w-1 with 2001:db8::1 is down": lambda c: (c.kube_vip(), c.host("w-1", bgp_peers={"192.0.2.254"})),
    "the certificates of cp-1 expire": lambda c: c.facts("cp-1", certificates_expire="2027-01-20T00:00:00Z"),
    "the kubelet's certificate on w-1 expires": lambda c: c.host(
        "w-1", kubelet_certificate=certificate("2026-01-05", "2027-01-05")
    ),
    "the kubeconfig expires on 2027-01-20": lambda c: c.dates.update(kubeconfig_expires="2027-01-20"),
    "certificate authority expires": lambda c: c.dates.update(authority_expires="2027-01-20"),
    "there is no backup": lambda c: c.seen.update(archives=[]),
    "no backup from the last two intervals": lambda c: c.seen.update(archives=["20261231T090000Z-c.tar.gz.age"]),
    "the backups cannot be listed: 403": lambda c: c.seen.update(archives=SlipwayError("403")),
}
HARMLESS = {
    "a node that the autoscaler has just added": lambda c: (
        c.node("burst-1", ready=False, created=JUST_NOW),
        c.pods(KUBE_PROXY, ("w-1", "", LONG_AGO), ("burst-1", "ErrImagePull", JUST_NOW)),
    ),
    "a node that it removes": lambda c: c.node("burst-1", ready=False, taint="ToBeDeletedByClusterAutoscaler"),
    "a pod that is starting": lambda c: c.pods(AGENT, ("w-1", "", LONG_AGO), ("w-2", "ContainerCreating", JUST_NOW)),
    "a spare replica with no node": lambda c: c.pods(WEB, ("w-1", "", LONG_AGO), ("", "Unschedulable", LONG_AGO)),
    "an add-on that is scaled to zero": lambda c: c.pods(WEB),
    "no kube-proxy, by the settings": lambda c: (c.settings.update(kubeProxy=False), c.objects.pop(KUBE_PROXY.path)),
    "no kube-proxy beside a network of the user's": lambda c: (
        c.settings.update(network="none"),
        c.objects.pop(KUBE_PROXY.path),
    ),
    "a control plane that is off for maintenance": lambda c: (
        c.specs.update({"cp-3": {"inMaintenance": True}}),
        c.stop_member("cp-3"),
        c.power_off("cp-3"),
        c.node("cp-3", ready=False),
        c.pods(KUBE_PROXY, ("w-1", "", LONG_AGO), ("cp-3", "Unknown", LONG_AGO)),
    ),
    "another DNS server on an adopted cluster": lambda c: (
        c.settings.update(kubeadmPatches={"clusterConfiguration": {"dns": {"disabled": True}}}),
        [c.objects.pop(path) for path in (COREDNS.path, api_facts.DNS_PODS, api_facts.DNS_SERVICES)],
    ),
    "a policy that keeps hosts from the DNS pods": lambda c: (
        c.objects.update({api_facts.DNS_POLICIES[4]: {"items": [{}]}}),
        c.silence("w-1", POD, SERVICE),
    ),
    "a host with no route to Services": lambda c: (c.silence("w-1", API, SERVICE), c.host("w-1", calls_services=False)),
    "kube-proxy's health on another port": lambda c: c.host("w-1", answers={"kube-proxy": Answer(7, 0)}),
    "the kubelet's health on another port": lambda c: (
        c.specs.update({"w-1": {"kubelet": {"config": {"healthzPort": 0}}}}),
        c.host("w-1", answers={"kubelet": Answer(7, 0)}),
    ),
    "an endpoint that denies anonymous callers": lambda c: c.host("w-1", answers={"endpoint": Answer(0, 401)}),
    "a leader whose clock is behind": lambda c: (c.lease("2027-01-01T11:58:30Z"), c.facts("cp-2", clock_ahead=-90)),
    "no leader election": lambda c: (
        c.lease(LONG_AGO),
        c.settings.update(scheduler={"extraArgs": {"leader-elect": "false"}}),
    ),
    "a large disk that is nearly full": lambda c: c.host("w-1", disks=[Disk(4000 * GIB, 100 * GIB, 0, 0, "/")]),
    "a kubelet's certificate before its renewal": lambda c: c.host(
        "w-1", kubelet_certificate=certificate("2026-02-15", "2027-02-15")
    ),
    "Calico's sessions that wait": lambda c: c.host("w-1", bgp_down={"127.0.0.1": "Active", "192.0.2.12": "Passive"}),
    "Cilium's established session": lambda c: c.cilium("established"),
    "a peer of another rack": lambda c: c.metallb({"matchLabels": {"rack": "b"}}),
    "MetalLB's established session": lambda c: (c.metallb(), c.host("w-1", bgp_peers={"192.0.2.254"})),
    "an etcd that is fairly full": lambda c: c.etcd(size=int(1.7 * GIB)),
    "an etcd with no quota": lambda c: c.etcd(quota=0),
}


def test_a_healthy_cluster_has_no_finding_and_shows_its_backup_and_its_leader():
    found = Cluster().report()
    assert (found.healthy, found.findings, found.newest_backup_age_seconds) == (True, [], 3 * 3600)
    assert [member.name for member in found.etcd if member.leader] == ["cp-1"]


@pytest.mark.parametrize("cause", PROBLEMS)
def test_each_problem_is_named_once_with_a_remedy(cause):
    PROBLEMS[cause](cluster := Cluster())
    found = cluster.report()
    assert (found.healthy, len(found.problems)) == (False, 1), found.problems
    assert cause in found.problems[0]
    assert found.findings[0].remedy


@pytest.mark.parametrize("case", HARMLESS)
def test_no_false_alarm(case):
    HARMLESS[case](cluster := Cluster())
    assert cluster.report().problems == []


def test_a_dead_node_is_not_reported_again_for_its_pods_its_dns_server_and_its_sessions():
    cluster = Cluster()
    cluster.stop_member("cp-1")
    cluster.power_off("cp-1")
    cluster.pods(KUBE_PROXY, ("w-1", "", LONG_AGO), ("cp-1", "Unknown", LONG_AGO))
    cluster.host("w-1", bgp_down={ADDRESSES["cp-1"]: "Connect"})
    for name in cluster.hosts:
        cluster.silence(name, POD, SERVICE, API)
    assert cluster.report().problems == ["cp-1: cannot reach it", "the etcd member of cp-1 is unhealthy"]


def test_a_node_that_a_canary_holds_back_should_run_its_earlier_version():
    cluster = Cluster()
    cluster.specs["w-1"] = {"heldBack": True}
    cluster.node("w-1", version="1.33.4")
    cluster.deployed["w-1"] = node_spec(version="1.33.4")
    found = cluster.report()
    assert [each.cause for each in found.findings if each.check == "node"] == [
        "cluster.upgrade.canaries holds back w-1"
    ]


def test_drift_is_reported_once_and_that_of_hosts_also_without_the_api():
    cluster = Cluster()
    cluster.deployed["w-1"] = spec = node_spec(name="w-1")
    cluster.prepared["w-1"] = host_spec(), HostState(private_address="a", host_keys={}, claim="")
    facts = joined_host(spec, {"prepared": prepare.digest(host_spec())}, fetched={"1.34.3"}, active={"containerd"})
    cluster.host("w-1", facts=facts, crashes={"kubelet": "unknown flag"})
    cluster.facts("w-1", inventory=InventoryFacts(units={"kubelet": Unit(running=False)}))
    cluster.dates["inventory"] = ["DaemonSet/kube-proxy", "ConfigMap/kubeadm-config"]
    del cluster.objects[KUBE_PROXY.path]
    stopped = "w-1: kubelet is not running: unknown flag"
    problems = cluster.report().problems
    for cause in (stopped, "the DaemonSet kube-proxy is missing", "the ConfigMap kubeadm-config is missing"):
        assert problems.count(cause) == 1
    cluster.seen["api_failures"] = {"cp-1": "down"}
    assert cluster.report().problems[1:] == [stopped]


def test_autoscaled_nodes_on_an_old_version_are_listed_but_not_unhealthy():
    cluster = Cluster()
    cluster.node("burst-x", version="1.33.4", labels={"slipway/node-pool": "burst"})
    found = cluster.report()
    assert (found.healthy, found.outdated) == (True, ["burst-x"])
    assert {row.name: row.pool for row in found.nodes if row.pool} == {"burst-x": "burst"}


def test_a_stack_of_add_ons_is_judged_by_its_own_workloads_and_the_nodes():
    cluster = Cluster()
    del cluster.objects[KUBE_PROXY.path]
    cluster.pods(WEB, ("w-1", "", LONG_AGO))
    assert report.of_add_ons([WEB], cluster.observed()).findings == []
    cluster.node("w-2", ready=False)
    problems = report.of_add_ons([WEB, AGENT], cluster.observed()).problems
    assert problems == ["w-2 is NotReady: its reason", "the DaemonSet apps/agent is missing"]
    cluster.refusals[api_facts.NODES] = "forbidden"
    limited = report.of_add_ons([WEB], cluster.observed())
    assert (limited.healthy, limited.warnings) == (True, ["the nodes were not checked: forbidden"])


def test_add_ons_come_from_declared_objects_charts_and_waits():
    names = {"Deployment.apps/apps/v1": ["web", "other/api"], "Service/v1": ["web"]}
    resources = [
        {"type": "kubernetes:apps/v1:DaemonSet", "id": "apps/agent"},
        {"type": "kubernetes:apps/v1:DaemonSetPatch", "id": "kube-system/theirs"},
        {"type": "kubernetes:helm.sh/v3:Release", "outputs": {"namespace": "apps", "resourceNames": names}},
        {"type": "slipway:index:Wait", "inputs": {"workloads": [AGENT._asdict()]}},
    ]
    assert add_on_workloads(resources) == [AGENT, WEB, Workload("Deployment", "other", "api")]


def test_a_hosts_output_is_parsed():
    status = {"header": {"member_id": 2**63, "revision": 5}, "version": "3.6.5", "dbSize": 9, "dbSizeInUse": 4}
    lines = [
        "system=debian\nsystem_name=Debian\nmachine=x86_64\nmemory_kib=1\ncpus=1\ncgroup=\nssh_address=",
        "health.answer=kube-apiserver 0 500 etcd informer-sync\nhealth.answer=kubelet 7 000 ",
        "health.disk=100  4 - - /mnt/my data\nhealth.bgp_down=fe80::1%eth0 Active",
        "health.bgp_peer=[::ffff:192.0.2.254]:179\nhealth.bgp_peer=[2001:db8::1]:40000",
        f"health.reply=fd00::2:53 {base64.b64encode(REPLY).decode()}\nhealth.kubelet_certificate=",
        f"etcd.status={json.dumps([{'Status': status}])}\netcd.members=\netcd.health=\netcd.quota=2.147483648e+09",
    ]
    host = HostHealth.parse("\n".join(lines), 0)
    assert host.answers == {"kube-apiserver": (0, 500, "etcd informer-sync"), "kubelet": (7, 0, "")}
    assert (host.disks, host.bgp_down) == ([(100, 4, 0, 0, "/mnt/my data")], {"fe80::1": "Active"})
    assert (host.bgp_peers, host.replies) == ({"192.0.2.254", "2001:db8::1"}, {"fd00::2:53": REPLY})
    assert (host.etcd.id, host.etcd.leader, host.etcd.quota, host.etcd.members) == (2**63, 0, 2 * GIB, ())


def test_a_cluster_without_a_schedule_is_warned_of():
    assert [cause[:22] for cause, _ in backups.warnings(None, 1, [], {})] == ["no backup is scheduled"]


@pytest.mark.parametrize(
    ("revision", "places"), [(1, ["cp-1 keeps"]), (2, ["cp-1 keeps", "backup.s3 has", "cp-1 has"])]
)
def test_plain_copies_and_archives_from_before_a_rotation_are_warned_of(revision, places):
    listed = "copy=/s/20260101T000000Z.tar.gz\ncopy=/s/20260102T000000Z.tar.gz.age\nkeys=20260201T000000Z"
    archives = ["20260102T000000Z-c.tar.gz.age", "20260301T000000Z-c.tar.gz.age"]
    found = [cause for cause, _ in backups.warnings(BACKUP, revision, archives, {"cp-1": backups.Copies.parse(listed)})]
    assert [" ".join(warning.split()[:2]) for warning in found] == places
    assert all("20260102T000000Z" in warning and "20260301" not in warning for warning in found[1:])
