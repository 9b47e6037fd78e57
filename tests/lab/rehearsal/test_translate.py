import json
import random
from ipaddress import IPv4Address, IPv4Network

import pytest
from pydantic import SecretStr

from slipway.errors import SlipwayError
from slipway.lab.fakes.azure.subscription import Subscription
from slipway.lab.rehearsal import azure, secrets, workspace
from slipway.lab.rehearsal.addresses import Layout
from slipway.lab.rehearsal.translate import KNOWN_SECTIONS, translate
from slipway.settings.core import introspection, loader
from slipway.settings.core.stackfile import StackFile
from slipway.settings.helm import values as helm_values
from slipway.settings.stack import Settings
from tests.support.project import ROOT

SECURE = {"secure": "v1:abc"}
NODES = {"cp": {"role": "control-plane", "address": "192.0.2.11"}, "w": {"address": "192.0.2.21"}}
OWN = {"cluster": {"version": "1.34.3"}, "nodes": NODES}
PEERS = {"peers": {"tor": {"address": "192.0.2.1", "asn": 65530, "nodeSelector": {"rack": "a"}}}}
POOL = {"addresses": "203.0.113.0/28"}


def checked(rewritten):
    """The settings that the rehearsal's program will read."""
    plain = secrets.rewritten(rewritten.sections, lambda _, v: v.get_secret_value() if isinstance(v, SecretStr) else v)
    rewritten.text = json.dumps(plain)
    rewritten.settings = loader.read(json.loads(rewritten.text)).require()
    assert rewritten.settings.lab or rewritten.site
    return rewritten


@pytest.fixture
def rehearsed(tmp_path):
    def run(sections, layout=None, seed=b"seed", **options):
        file = tmp_path / "stack.yaml"
        file.write_text(json.dumps({"config": {f"slipway:{name}": value for name, value in sections.items()}}))
        return checked(translate(StackFile.load(file), layout or Layout(), seed, **options))

    return run


@pytest.fixture
def online(monkeypatch):
    """Translating downloads nothing either way."""
    monkeypatch.delenv("SLIPWAY_OFFLINE")


@pytest.mark.parametrize("offline", ["1", "0"])
@pytest.mark.parametrize(
    "example",
    [ROOT / "Pulumi.dev.yaml", *sorted({*ROOT.glob("examples/*.yaml")} - {ROOT / "examples/bootkube.yaml"})],
    ids=lambda p: p.stem,
)
def test_every_example_becomes_a_valid_lab_stack(example, offline, monkeypatch):
    monkeypatch.setenv("SLIPWAY_OFFLINE", offline)
    monkeypatch.chdir(ROOT)
    file = StackFile.load(example)
    rewritten = checked(translate(file, Layout(), b"seed"))
    original = file.read().require()
    assert rewritten.settings.nodes.keys() >= original.nodes.keys()
    assert rewritten.settings.bgp.peers.keys() == original.bgp.peers.keys()
    if offline == "0" and (original.calico or original.cilium):
        assert rewritten.settings.network == original.network


def test_a_metal_stack_keeps_no_real_key_bastion_or_endpoint(rehearsed):
    real = {
        "cluster": {"version": "1.34.3", "endpoint": "real-api.example.net"},
        "metal": {"authToken": "real-key", "bgpPassword": "Real0Password", "metro": "dc"},
        "ssh": {"bastion": "real-jump.example.net"},
        "nodes": {"cp-1": {"role": "control-plane", "schedulable": True}},
        "cilium": {},
    }
    assert "real" not in rehearsed(real).text.lower()


@pytest.mark.parametrize(("cluster", "metal"), [({"localProxy": True}, {}), ({}, {"reserveEndpoint": False})])
def test_a_reserved_address_stands_in_for_the_name_of_a_metal_stack_with_local_proxies(rehearsed, cluster, metal):
    real = {
        "cluster": {"version": "1.34.3", "externalEndpoint": "real-api.example.net", **cluster},
        "metal": {"authToken": "real-key", "metro": "dc", **metal},
        "nodes": {f"cp-{number}": {"role": "control-plane", "schedulable": True} for number in (1, 2, 3)},
        "cilium": {},
    }
    assert any("takes the place of the local proxies" in each for each in rehearsed(real).changed)


def test_an_azure_stack_is_led_to_the_lab_and_finds_the_network_that_it_names(rehearsed, tmp_path):
    subscription = "3f2d8c1e-5b7a-4c9d-8e6f-0a1b2c3d4e5f"
    theirs = f"/subscriptions/{subscription}/resourceGroups/hub/providers/Microsoft.Network/virtualNetworks/a/subnets"
    real = {
        "cluster": {"version": "1.34.3", "externalEndpoint": "real-api.example.net", "podCidr": "10.250.0.0/16"},
        "azure": {
            "location": "westeurope",
            "allowedNetworks": "203.0.113.7",
            "bastion": {"externalAddress": "real-jump.example.net"},
            "images": {"diskDriver": "real.example.net/driver:v1"},
            "network": {"subnet": f"{theirs}/nodes", "controlPlaneSubnet": f"{theirs}/leaders"},
        },
        "nodes": {"cp-1": {"role": "control-plane"}},
        "cilium": {},
    }
    rewritten = rehearsed(real)
    for _ in range(2):
        azure.connect(rewritten, None, tmp_path)
    assert "real" not in checked(rewritten).text
    assert rewritten.settings.azure.allowed_networks == ["198.18.255.1/32", "203.0.113.7/32"]
    found = Subscription(tmp_path)
    assert found.id == subscription
    assert [found.get(f"{theirs}/{name}")["addressPrefix"] for name in ("leaders", "nodes")] == [
        "10.249.0.0/24",
        "10.249.1.0/24",
    ]


def test_every_section_has_been_looked_through():
    assert introspection.fields(Settings).keys() == KNOWN_SECTIONS


def test_a_rehearsal_runs_the_real_program():
    assert workspace.PROGRAM.read_text() == (ROOT / "__main__.py").read_text()


def test_nothing_real_is_left(rehearsed):
    rewritten = rehearsed(
        {
            "cluster": {
                "version": "1.36.4",
                "externalEndpoint": "real.example.net",
                "proxy": {"http": "http://real.example.net"},
                "mirrors": {"kubernetes": "https://real.example.net"},
                "kubeadmPatches": {"clusterConfiguration": {"imageRepository": "real.example.net"}},
                "protect": True,
            },
            "ssh": {"bastion": "real.example.net", "privateKey": "-----BEGIN PRIVATE KEY-----real"},
            "nodes": NODES | {"db": {"address": "real.example.net", "ssh": {"user": "real"}}},
            "backup": {
                "recipients": "age1" + "q" * 58,
                "s3": {
                    "endpoint": "https://real.test",
                    "bucket": "real",
                    "accessKeyId": "real",
                    "secretAccessKey": SECURE,
                },
            },
        }
    )
    assert "real" not in rewritten.text
    assert not rewritten.settings.cluster.protect
    assert rewritten.settings.nodes["w"].private_address == "192.0.2.21"
    assert rewritten.settings.lab.cidr == "192.0.2.0/24"
    for words in ("Kubernetes 1.34.3, not 1.36.4", "backup.s3", "cluster.proxy", "imageRepository"):
        assert words in rewritten.report()


def test_secrets_are_generated_and_stay_the_same(rehearsed):
    peers = {
        "a": {"address": "192.0.2.1", "asn": 1, "password": "in-plain"},
        "b": {"address": "192.0.2.2", "asn": 2, "password": SECURE},
    }
    cluster = {"version": "1.34.3", "apiServer": {"extraArgs": {"oidc-client-id": SECURE}}, "externalEndpoint": SECURE}
    sections = {**OWN, "cluster": cluster, "bgp": {"peers": peers}}
    rewritten = rehearsed(sections)
    assert "in-plain" not in rewritten.text
    assert "encrypted" not in rewritten.text
    assert isinstance(rewritten.sections["cluster"]["apiServer"]["extraArgs"]["oidc-client-id"], SecretStr)
    assert all(peer.password for peer in rewritten.settings.bgp.peers.values())
    assert rewritten.text == rehearsed(sections).text != rehearsed(sections, seed=b"other").text
    assert rewritten.changed == ["cluster.externalEndpoint is encrypted, and the rehearsal did without its value"]


def test_an_existing_cluster_becomes_one_with_a_worker_for_each_router(rehearsed):
    rewritten = rehearsed(
        {"kubeconfig": {"content": SECURE, "serviceCidr": "10.244.0.0/20"}, "bgp": PEERS, "loadBalancer": POOL}
    )
    assert rewritten.settings.kubeconfig is None
    assert {name: node.labels for name, node in rewritten.settings.nodes.items()} == {
        "cp-1": {},
        "worker-tor-1": {"rack": "a"},
    }
    assert (rewritten.settings.service_cidr, rewritten.settings.pod_cidr) == ("10.244.0.0/20", "100.64.0.0/16")
    assert "MetalLB 0.16.2, not 0.16.1" in rewritten.versions


@pytest.mark.parametrize("network", ["calico", "cilium"])
def test_offline_a_pod_network_is_replaced_and_listed(rehearsed, network):
    rewritten = rehearsed({**OWN, network: {}, "bgp": PEERS, "loadBalancer": POOL})
    assert (rewritten.settings.network, rewritten.settings.load_balancer.speaker) == ("routed", "metallb")
    assert f"all of `{network}`: SLIPWAY_OFFLINE forbids downloading its chart" in rewritten.not_run


@pytest.mark.usefixtures("online")
def test_cilium_keeps_its_settings_but_not_its_ways_out(rehearsed):
    cilium = {
        "preInstallScript": "ssh real",
        "username": "real",
        "password": SECURE,
        "encryption": {"key": f"3+ rfc4106(gcm(aes)) {'ab' * 20} 128"},
        "kubeProxy": {"replace": True, "apiEndpoint": "real.example.net:6443"},
        "values": {"k8sServiceHost": "real.example.net", "debug": {"enabled": True}},
        "waitForControlPlanes": 3,
    }
    sections = {"kubeconfig": {"content": SECURE, "podCidr": "10.8.0.0/16"}, "cilium": cilium}
    rewritten = rehearsed(sections)
    assert "real" not in rewritten.text
    assert "abab" not in rewritten.text
    assert rewritten.settings.cilium.uses_ipsec
    assert rewritten.settings.cilium.values["debug"] == {"enabled": True}
    assert rewritten.settings.lab.registries["quay.io"].url == "https://quay.io"
    assert "cilium.preInstallScript" in rewritten.report()
    assert rehearsed(sections, run_scripts=True).settings.cilium.pre_install_script == "ssh real"


@pytest.mark.usefixtures("online")
@pytest.mark.parametrize(
    "arguments",
    [
        "--set k8sServiceHost=real.example.net,k8sServicePort=443",
        "--set-literal k8sServiceHost=real.example.net",
        "--set k8sServicePort=6443",
        "-f {file}",
    ],
)
def test_no_helm_argument_leads_cilium_to_the_real_api(rehearsed, arguments, tmp_path):
    (file := tmp_path / "api.yaml").write_text("k8sServiceHost: real.example.net")
    cilium = {"kubeProxy": {"replace": True}, "helmArgs": f"{arguments.format(file=file)} --set MTU=1"}
    values = helm_values.user_values(rehearsed(OWN | {"cilium": cilium}).settings.cilium)
    assert values == {"k8sServiceHost": "", "k8sServicePort": "", "MTU": 1}


@pytest.mark.usefixtures("online")
@pytest.mark.parametrize("network", ["calico", "cilium"])
@pytest.mark.parametrize("arguments", [["--set", SECURE], SECURE])
def test_encrypted_helm_arguments_are_left_out(rehearsed, network, arguments):
    rewritten = rehearsed(OWN | {network: {"helmArgs": arguments}})
    assert getattr(rewritten.settings, network).helm_args == []
    assert f"{network}.helmArgs" in rewritten.report()


@pytest.mark.usefixtures("online")
def test_images_come_from_where_the_real_nodes_get_them(rehearsed):
    cluster = {"version": "1.34.3", "mirrors": {"registries": {"quay.io": "https://mirror.example.net/v2/quay"}}}
    settings = rehearsed({**OWN, "cluster": cluster, "calico": {}}).settings
    assert settings.lab.registries["quay.io"].url == "https://mirror.example.net/v2/quay"
    assert not settings.cluster.mirrors.registries
    given = rehearsed(OWN, registries=["gcr.io", "quay.io=http://127.0.0.1:5000"]).settings.lab.registries
    assert {name: each.url for name, each in given.items()} == {
        "gcr.io": "https://gcr.io",
        "quay.io": "http://127.0.0.1:5000",
    }
    with pytest.raises(SlipwayError, match="--registry takes"):
        rehearsed(OWN, registries=["https://quay.io"])


def test_addresses_that_do_not_fit_move_once_and_stay(rehearsed):
    far = {"peers": {"tor": {"address": "169.254.255.1", "asn": 65530, "multihop": True}}}
    layout, nodes = Layout(), NODES | {"x": {"address": "198.51.100.7"}}
    first = rehearsed({**OWN, "nodes": nodes, "bgp": far}, layout)
    assert first.changed == [
        "node x is at 192.0.2.252, not 198.51.100.7",
        "router tor is at 192.0.2.253, not 169.254.255.1",
    ]
    more = {f"y{n}": {"address": f"198.51.100.{n}"} for n in range(1, 5)} | {"z": {"address": "192.0.2.252"}}
    second = rehearsed({**OWN, "nodes": nodes | more, "bgp": far}, layout).settings
    assert second.lab.cidr == first.settings.lab.cidr
    assert all(second.nodes[name] == node for name, node in first.settings.nodes.items())


def test_any_addresses_get_distinct_free_places_outside_the_clusters_networks():
    chance, avoid = random.Random(5), [IPv4Network("10.244.0.0/16"), IPv4Network("10.0.3.0/28")]
    for _ in range(60):
        stems = chance.sample(["10.0.0", "10.0.1", "10.0.4", "10.245.0", "169.254.255", "192.168.9"], 2)
        wanted = {f"{chance.choice(stems)}.{chance.choice([0, 1, 2, 9, 253, 254, 255])}" for _ in range(8)}
        layout = Layout()
        placed = layout.place(wanted, avoid, len(wanted))
        network = IPv4Network(layout.cidr)
        assert len(set(placed.values())) == len(wanted)
        assert all(network[0] < IPv4Address(address) < network[-2] for address in placed.values())
        assert not any(map(network.overlaps, avoid))
        assert layout.place(wanted, avoid, len(wanted)) == placed


def test_charts_that_cannot_be_fetched_are_left_out_with_all_that_needs_them(rehearsed, monkeypatch):
    def note(name, **more):
        return {"inline": {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, **more}}

    chart = {"chart": "oci://registry.example.net/app", "version": "1.2.3", "username": "a", "password": SECURE}
    manifests = {
        "second": note("a") | {"dependsOn": "app"},
        "third": note("b") | {"dependsOn": "second"},
        "sealed": {"inline": SECURE},
        "free": note("c", stringData={"key": SECURE}),
    }
    sections = {"kubeconfig": {}, "charts": {"app": chart}, "manifests": manifests}
    rewritten = rehearsed(sections)
    assert (rewritten.settings.charts, list(rewritten.settings.manifests), rewritten.has_add_ons) == (
        {},
        ["free"],
        True,
    )
    assert "manifests.third: it depends on second" in rewritten.not_run
    assert isinstance(rewritten.get("manifests", "free", "inline")[0]["stringData"]["key"], SecretStr)

    monkeypatch.delenv("SLIPWAY_OFFLINE")
    settings = rehearsed(sections).settings
    assert sorted(settings.manifests) == ["free", "second", "third"]
    assert settings.charts["app"].password is None


def test_an_existing_cluster_with_ipv6_routers_becomes_a_dual_stack_lab(rehearsed):
    peers = {"peers": {"tor": {"address": "2001:db8::1", "asn": 65530}, "v4": PEERS["peers"]["tor"]}}
    pools = {"pools": {"both": ["203.0.113.0/28", "2001:db8:1::/124"], "only": "2001:db8:2::/124"}}
    rewritten = rehearsed({"kubeconfig": {}, "bgp": peers, "loadBalancer": pools})
    assert len(rewritten.settings.ipv6_networks) == 2
    assert rewritten.settings.bgp.peers["tor"].address.startswith("fd00:250::")
    assert rewritten.settings.load_balancer.summary == {"both": ["203.0.113.0/28"]}
    assert any("IPv6 addresses of `loadBalancer`" in note for note in rewritten.not_run)


def test_containerds_settings_run_as_far_as_they_can_and_no_login_is_kept(rehearsed, online):
    login = {"username": "real-user", "password": "real-password"}
    runtimes = {"nvidia": {"binary": "/usr/bin/nvidia-container-runtime", "default": True}}
    cluster = {
        "version": "1.34.3",
        "containerd": {"version": "2.1.9", "dataDir": "/data/containerd", "config": {"debug": {"level": "warn"}}},
        "mirrors": {"registries": {"quay.io": {"url": "https://mirror.example.net", **login}}},
        "registries": {"registry.example.net": login},
    }
    stack = {"cluster": cluster, "nodes": {**NODES, "w": {**NODES["w"], "containerd": {"runtimes": runtimes}}}}
    rewritten = rehearsed(stack)
    assert "real-" not in rewritten.text
    assert rewritten.settings.lab.registries["quay.io"].url == "https://mirror.example.net"
    assert rewritten.get("cluster", "containerd") == {}
    assert rewritten.get("nodes", "w", "containerd", "runtimes") == {"nvidia": {"binary": runtimes["nvidia"]["binary"]}}
    assert rehearsed(stack, run_scripts=True).get("cluster", "containerd") == {"config": {"debug": {"level": "warn"}}}


def test_a_pool_of_servers_loses_its_login_and_its_hooks_need_consent(rehearsed):
    pool = {"ssh": {"user": "ops"}, "labels": {"a": "b"}, "hooks": {"beforeDrain": "true"}, "kernelModules": ["nbd"]}
    sections = OWN | {"pools": {"alike": pool, "unused": {}}, "nodes": NODES | {"w": NODES["w"] | {"pool": "alike"}}}
    node = rehearsed(sections).settings.nodes["w"]
    assert (node.labels, node.ssh.user, node.hooks.given, node.kernel_modules) == ({"a": "b"}, None, {}, {})
    node = rehearsed(sections, run_scripts=True, virtual=["w"]).settings.nodes["w"]
    assert (list(node.hooks.given), node.kernel_modules) == (["beforeDrain"], {"nbd": True})
