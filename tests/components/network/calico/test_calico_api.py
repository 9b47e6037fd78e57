"""Every Calico mode on a real API server, with upstream's CRDs. kwok simulates the pods, and no Calico program runs."""

import copy
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import addressing, mocks
from tests.support.apiserver import HOLD, ApiServer, eventually

PASSWORD = "Sesame-0pen"
CONFIGURATION = {"apiVersion": "projectcalico.org/v3", "kind": "BGPConfiguration", "metadata": {"name": "default"}}


@pytest.fixture
def api(tmp_path):
    with ApiServer(tmp_path / "api", kwok=True) as server:
        for name, rack in {"a1": "a", "a2": "a", "b1": "b"}.items():
            server.add_node(name, labels={"rack": rack})
        yield server


@pytest.fixture
def stack(api, project, data, tmp_path):
    api.attach(project)
    metallb = {"chart": addressing.chart("load_balancer", tmp_path / "metallb", (data / "metallb").glob("*.yaml"))}
    project.config["loadBalancer"] = {"addresses": ["203.0.113.0/28", "203.0.113.33-203.0.113.35"], "metallb": metallb}
    project.config["nodes"] = {
        name: {key: value for key, value in node.items() if key != "address"}
        for name, node in addressing.NODES.items()
        if name != "cp"
    }
    project.config["bgp"] = copy.deepcopy(addressing.RACKS)
    project.config["bgp"]["peers"]["tor-a"] |= {"password": project.secret(PASSWORD), "multihop": True}
    return project


def specs(api, kind):
    return {each["metadata"]["name"]: each["spec"] for each in api.get(kind)}


def may_read(api, namespace, secret):
    account = f"--as=system:serviceaccount:{namespace}:calico-node"
    return bool(api.kubectl("auth", "can-i", "watch", f"secret/{secret}", "-n", namespace, account, ok=False))


@pytest.mark.slow
def test_the_operator_installs_and_calico_announces(api, stack, data, tmp_path):
    crds = [*(data / "calico").glob("projectcalico.org_*"), *(data / "calico").glob("operator.*")]
    stack.config["calico"] = {
        "chart": addressing.chart("calico", tmp_path / "operator"),
        "crds": {"chart": addressing.chart(None, tmp_path / "crds", crds)},
        "timeout": "5m",
        "mtu": 1400,
        "ipPools": {"a": {"cidr": "10.244.0.0/17", "nodeSelector": {"rack": "a"}}, "rest": "10.244.128.0/17"},
        "nodeAddressAutodetection": {"cidrs": "192.0.2.0/24"},
        "bgp": {"perNode": True, "peers": {"tor-a": {"reachableBy": "192.0.2.254"}}},
    }
    assert "+ DaemonSet calico-bgp-routes" in stack.preview().changes  # with no calico-node to read yet
    with ThreadPoolExecutor(1) as background:
        up = background.submit(stack.up)
        # The test is the operator, and a slow one.
        eventually(lambda: up.done() or api.kubectl("get", "installation", "default", ok=False), 400)
        assert not up.done(), up.result()
        api.apply(CONFIGURATION | {"spec": {"programClusterRoutes": "Enabled"}})
        api.kubectl("create", "namespace", "calico-system")
        held = mocks.calico_node("calico-system")
        held["spec"]["template"]["metadata"]["annotations"] = {HOLD: "true"}
        api.apply(held)
        eventually(lambda: len(api.get("pods", namespace="calico-system")) == 3)
        assert api.get("bgppeers.projectcalico.org") == api.get("deployments") == []
        api.kubectl("annotate", "pods", "--all", "--namespace=calico-system", f"{HOLD}-")
        up.result()
    stack.assert_settled()

    network = specs(api, "installations")["default"]["calicoNetwork"]
    assert (network["bgp"], network["mtu"]) == ("Enabled", 1400)
    assert network["nodeAddressAutodetectionV4"] == {"cidrs": ["192.0.2.0/24"]}
    assert [pool["nodeSelector"] for pool in network["ipPools"]] == ["rack == 'a'", "all()"]
    configuration = specs(api, "bgpconfigurations")["default"]
    assert (configuration["asNumber"], configuration["programClusterRoutes"]) == (65001, "Enabled")
    announced = configuration["serviceLoadBalancerIPs"]
    assert [each["cidr"] for each in announced] == ["203.0.113.0/28", "203.0.113.33/32", "203.0.113.34/31"]
    peers = specs(api, "bgppeers.projectcalico.org")
    assert set(peers) == {"tor-a.a1", "tor-a.a2", "tor-b.b1", "slipway-mesh.b1"}
    assert peers["tor-a.a1"]["reachableBy"] == "192.0.2.254"
    assert may_read(api, "calico-system", peers["tor-a.a1"]["password"]["secretKeyRef"]["name"])
    assert not may_read(api, "calico-system", "another")
    assert api.get("node", "b1")["metadata"]["annotations"]["projectcalico.org/ASNumber"] == "65002"
    assert api.get("daemonset", "metallb-speaker", "metallb-system") is None
    assert PASSWORD not in stack.stored_text()

    del stack.config["nodes"]["a2"]
    kinds = ("BGPPeer", "Secret", "Role", "RoleBinding")
    removed = {f"- {kind} calico-bgp-tor-a.a2" for kind in kinds}
    assert stack.preview().changes == {*removed, "~ DaemonSet calico-bgp-routes"}

    stack.config["calico"]["crds"]["releaseName"] = "renamed"
    assert "and with its CRDs every Calico object" in stack.preview(ok=False)

    stack.destroy()
    assert specs(api, "installations")["default"]["calicoNetwork"] == network
    assert specs(api, "bgppeers.projectcalico.org") == peers
    assert api.get("node", "b1")["metadata"]["annotations"]["projectcalico.org/ASNumber"] == "65002"


@pytest.mark.slow
def test_attaching_leaves_the_rest_of_a_configuration_alone(api, stack, data):
    api.add_crds(*(data / "calico").glob("projectcalico.org_*"))
    api.kubectl("create", "namespace", "calico-system")
    api.apply(mocks.calico_node("calico-system"), CONFIGURATION | {"spec": {"asNumber": 64000, "listenPort": 1179}})
    before = specs(api, "bgpconfigurations")
    stack.config["calico"] = {"attach": "operator"}
    assert ".spec.asNumber" in stack.up(ok=False)
    assert specs(api, "bgpconfigurations") == before

    stack.config["bgp"]["asn"] = 64000
    stack.up()
    stack.assert_settled()
    assert specs(api, "bgppeers.projectcalico.org")["tor-b"]["nodeSelector"] == "rack == 'b'"
    assert len(specs(api, "bgpconfigurations")["default"]["serviceLoadBalancerIPs"]) == 3

    stack.destroy()
    assert specs(api, "bgpconfigurations") == before
    assert api.get("bgppeers.projectcalico.org") == api.get("bgpfilters") == []

    # Where Slipway's fields are the only ones, taking them back must still leave a valid object.
    api.kubectl("delete", "bgpconfiguration", "default")
    del stack.config["loadBalancer"]
    stack.up()
    assert specs(api, "bgpconfigurations")["default"]["asNumber"] == 64000
    stack.destroy()
    assert "asNumber" not in specs(api, "bgpconfigurations")["default"]


def test_the_loopback_mode_is_applied_restarted_and_undone(api, stack, data):
    api.add_crds(*(data / "calico").glob("crd.projectcalico.org_*"))
    api.apply(mocks.calico_node("kube-system"))
    before = specs(api, "daemonsets")
    template = stack.folder / "bird.cfg.template"
    template.write_text(addressing.TEMPLATE.read_text())
    stack.config["calico"] = {"attach": "manifest", "version": "v3.28.1", "birdTemplate": template.name}
    stack.config["loadBalancer"]["mode"] = "loopback"
    stack.up()
    stack.assert_settled()

    def mounted():
        pods = [pod for pod in api.get("pods", namespace="kube-system") if "deletionTimestamp" not in pod["metadata"]]
        volumes = [volume for pod in pods for volume in pod["spec"]["volumes"] if volume["name"] == "bird-template"]
        (name,) = {volume["configMap"]["name"] for volume in volumes}
        assert len(volumes) == 3
        return api.get("configmap", name, "kube-system")["data"]["bird.cfg.template"]

    assert "passive on" in mounted()
    assert specs(api, "bgppeers.crd.projectcalico.org")["metallb"] == {"peerIP": "127.0.0.1", "asNumber": 65480}
    assert [pool["disabled"] and pool["disableBGPExport"] for pool in specs(api, "ippools").values()] == [True] * 3
    speakers = specs(api, "bgppeers.metallb.io")
    assert {name: peer["peerASN"] for name, peer in speakers.items()} == {"calico": 65001, "calico.b1": 65002}

    template.write_text("# edited\n" + template.read_text())
    stack.config["loadBalancer"]["addresses"] = ["203.0.113.0/27"]
    stack.up()
    assert mounted().startswith("# edited")
    assert [pool["cidr"] for pool in specs(api, "ippools").values()] == ["203.0.113.0/27"]

    stack.config["calico"]["version"] = "v3.32.1"
    refused = stack.preview(ok=False)
    assert "calico-node runs v3.28.1" in refused
    assert "Traceback" not in refused

    stack.destroy()
    assert specs(api, "daemonsets") == before
    assert api.get("ippools") == api.get("bgppeers.crd.projectcalico.org") == []
    assert not [each for each in api.get("configmaps") if each["metadata"]["name"].startswith("calico-metallb")]
