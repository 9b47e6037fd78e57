"""Slipway's values, ports and Secrets against what Cilium's own chart renders. No package registry has that chart."""

import base64
import json
import os
import subprocess
from datetime import UTC, datetime

import pytest
from cryptography import x509
from ruamel.yaml import YAML

from slipway.components.cluster.handle import ClusterHandle
from slipway.components.network import cilium
from slipway.host import ports
from slipway.lab.core import conda
from slipway.settings import resolved
from slipway.settings.core import loader
from tests.components.network.cilium.test_cilium import keys_and_certificates  # noqa: F401
from tests.support import mocks
from tests.support.addressing import POOL, RACKS, own

CHART = os.environ.get("SLIPWAY_TEST_CILIUM_CHART")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not CHART, reason="set SLIPWAY_TEST_CILIUM_CHART to the archive of Cilium's chart"),
]
PEERS = {**RACKS, "peers": {name: peer | {"password": "sesame"} for name, peer in RACKS["peers"].items()}}
NATIVE = {"routingMode": "native", "autoDirectNodeRoutes": True}
MOVED = {"tunnelPort": 8473, "hubble": {"listenAddress": ":4344"}}
SPIRE = {"authentication": {"enabled": True, "mutual": {"spire": {"enabled": True}}}}
STACKS = {
    "plain": own(cilium={"values": {"hubble": {"relay": {"enabled": True}}}}),
    "ipsec": own(cilium={"encryption": "ipsec", "etcd": True, "namespace": "cilium"}, bgp=PEERS, loadBalancer=POOL),
    "wireguard": own(cilium={"encryption": "wireguard", "kubeProxy": {"replace": True}}, loadBalancer=POOL),
    "geneve": own(cilium={"values": {"tunnelProtocol": "geneve", **SPIRE}}),
    "native": own(cilium={"values": NATIVE}),
    "moved": own(cilium={"values": MOVED}),
}


def plain(value):
    """Without Pulumi's marks for secrets, and with the whole numbers that its engine makes floats."""
    if isinstance(value, dict):
        return plain(value["value"]) if mocks.is_secret(value) else {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(plain, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


class Rendered:
    def __init__(self, sections, home):
        self.settings = settings = loader.read(sections).require()
        handle = ClusterHandle(kubeconfig="{}", identity="id", pod_cidr=settings.pod_cidr, endpoint="api.test:7443")
        self.graph = mocks.declare(lambda: cilium.build(settings, handle))
        release = plain(self.graph["Release cilium"].inputs)
        self.namespace = release["namespace"]
        command = [conda.programs("3.19.0", "kubernetes-helm") / "helm", "template", "cilium", CHART, "--values=-"]
        command += [f"--namespace={self.namespace}", f"--kube-version={settings.cluster.version}"]
        values = json.dumps(release["values"])
        text = subprocess.check_output(command, input=values, text=True, env={"HOME": str(home)})
        self.objects = [each for each in YAML(typ="safe").load_all(text) if each]
        self.config = self.one("ConfigMap", "cilium-config")["data"]

    def of(self, kind):
        return [each for each in self.objects if each["kind"] == kind]

    def one(self, kind, name):
        return next(each for each in self.of(kind) if each["metadata"]["name"] == name)

    def allows(self, account, verb, resource, namespace=None):
        subject = {"kind": "ServiceAccount", "name": account, "namespace": self.namespace}
        local = [each for each in self.of("RoleBinding") if each["metadata"]["namespace"] == namespace]
        bound = [each["roleRef"] for each in [*self.of("ClusterRoleBinding"), *local] if subject in each["subjects"]]
        rules = [rule for role in bound for rule in self.one(role["kind"], role["name"])["rules"]]
        return any(verb in rule["verbs"] and resource in rule.get("resources", ()) for rule in rules)

    @property
    def our_secrets(self):
        return [plain(each)["metadata"] for each in self.graph.of("Secret").values()]


@pytest.fixture
def rendered(tmp_path, cache={}):  # noqa: B006
    return lambda name: cache.get(name) or cache.setdefault(name, Rendered(STACKS[name], tmp_path))


@pytest.mark.parametrize("name", STACKS)
def test_the_firewall_opens_what_the_agents_listen_on(rendered, name):
    chart = rendered(name)
    config = chart.config
    wanted = {("tcp", int(config.get("cluster-health-port", 4240)))}
    wanted.add(("tcp", int(config["hubble-listen-address"].rpartition(":")[2])))
    if config["routing-mode"] == "tunnel":
        wanted.add(
            ("udp", int(config.get("tunnel-port") or {"vxlan": 8472, "geneve": 6081}[config["tunnel-protocol"]]))
        )
    wanted |= {("udp", 51871)} if config.get("enable-wireguard") == "true" else set()
    wanted |= {("esp", 0)} if config.get("enable-ipsec") == "true" else set()
    wanted |= {("tcp", int(port))} if (port := config.get("mesh-auth-mutual-listener-port")) else set()
    opened = ports.accepted_by("worker", resolved.cluster(chart.settings, chart.settings.cluster))
    required = {(port.protocol, port.number) for port in opened if not port.optional}
    assert required - {("tcp", 10250), ("tcp", 12379), ("tcp", 12380)} <= wanted
    assert wanted <= {(port.protocol, port.number) for port in opened}


def test_the_settings_arrive_in_the_agents_configuration(rendered):
    wanted = {"cluster-pool-ipv4-cidr": "10.244.0.0/16", "cluster-pool-ipv4-mask-size": "24", "ipam": "cluster-pool"}
    assert wanted.items() <= rendered("plain").config.items()
    assert rendered("native").config["ipv4-native-routing-cidr"] == "10.244.0.0/16"
    assert [rendered("ipsec").config[key] for key in ("enable-ipsec", "enable-bgp-control-plane")] == ["true"] * 2
    assert "https://192.0.2.11:12379" in rendered("ipsec").config["etcd-config"]
    chart = rendered("wireguard")
    keys = ("enable-wireguard", "kube-proxy-replacement", "enable-l2-announcements")
    assert [chart.config[key] for key in keys] == ["true"] * 3
    agent = chart.one("DaemonSet", "cilium")["spec"]["template"]["spec"]["containers"][0]
    variables = {each["name"]: each.get("value") for each in agent["env"]}
    assert (variables["KUBERNETES_SERVICE_HOST"], variables["KUBERNETES_SERVICE_PORT"]) == ("api.test", "7443")


def test_the_agents_mount_or_may_read_each_secret_of_ours(rendered):
    chart = rendered("ipsec")
    volumes = chart.one("DaemonSet", "cilium")["spec"]["template"]["spec"]["volumes"]
    mounted = {each["secret"]["secretName"] for each in volumes if "secret" in each}
    ours = {(each["namespace"], each["name"]) for each in chart.our_secrets}
    assert {(chart.namespace, name) for name in mounted} <= ours
    assert mounted == {"cilium-ipsec-keys", "cilium-etcd-secrets"}
    [namespace] = {namespace for namespace, name in ours if "tor-" in name}
    assert chart.config["bgp-secrets-namespace"] == namespace
    assert all(chart.allows("cilium", verb, "secrets", namespace) for verb in ("get", "list", "watch"))
    assert not rendered("plain").allows("cilium", "get", "secrets", "kube-system")


def test_the_chart_grants_what_our_objects_need(rendered):
    bgp, layer2 = rendered("ipsec"), rendered("wireguard")
    for kind in ("bgpclusterconfigs", "bgpnodeconfigoverrides", "bgppeerconfigs", "loadbalancerippools"):
        assert bgp.allows("cilium-operator", "watch", f"cilium{kind}"), kind
    for kind in ("bgppeerconfigs", "bgpadvertisements", "bgpnodeconfigs"):
        assert bgp.allows("cilium", "watch", f"cilium{kind}"), kind
    assert layer2.allows("cilium", "watch", "ciliuml2announcementpolicies")
    assert layer2.allows("cilium", "update", "leases", layer2.namespace)


def test_hubbles_certificates_last_ten_years(rendered):
    secrets = {each["metadata"]["name"]: each["data"] for each in rendered("plain").of("Secret")}
    assert secrets.keys() == {"cilium-ca", "hubble-server-certs", "hubble-relay-client-certs"}
    for text in (value for data in secrets.values() for key, value in data.items() if key.endswith(".crt")):
        expires = x509.load_pem_x509_certificate(base64.b64decode(text)).not_valid_after_utc
        assert (expires - datetime.now(UTC)).days >= 3649
