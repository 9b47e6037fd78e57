"""Which stacks get the local proxy, and what their add-ons and autoscaled nodes are told."""

import base64
import configparser
import gzip
import json
import shlex

import pytest

from slipway.components import stack
from slipway.host import user_data
from slipway.settings.cluster import Cluster
from slipway.settings.core import loader
from tests.components.machines.test_metal import MetalMocks
from tests.support import mocks
from tests.support.fakes.metal import TOKEN
from tests.support.mocks import revealed


def sections(count=3, **cluster):
    nodes = {f"cp-{n}": {"role": "control-plane", "address": f"192.0.2.{n}"} for n in range(1, count + 1)}
    return {"cluster": {"version": "1.34.3", **cluster}, "nodes": nodes | {"w-1": {"address": "192.0.2.21"}}}


@pytest.mark.parametrize(
    ("given", "is_on"),
    [
        (sections(), True),
        (sections(1, localProxy=True), True),
        (sections(1), False),
        (sections(1, localProxy=False), False),
        (sections(endpoint="api.example.net"), False),
        (sections(virtualIp="192.0.2.9"), False),
    ],
)
def test_several_control_planes_without_an_address_get_the_proxy(given, is_on):
    graph = mocks.first_preview(given)
    assert ("LocalProxy cluster" in graph["Node cluster-cp-1"].needs) == is_on
    assert ("haproxy" in graph["Host cluster-w-1"].inputs["needs"]) == is_on
    assert graph["Cluster cluster"].inputs["settings"].get("localProxy") == (is_on or None)


def on_metal(count, metal, **cluster):
    return {
        "cluster": {"version": "1.34.3", **cluster},
        "metal": {"authToken": TOKEN, "metro": "dc", **metal},
        "nodes": {f"cp-{n}": {"role": "control-plane"} for n in range(1, count + 1)},
        "calico": {},
    }


def with_cilium(given, port):
    values = {"k8sServiceHost": "localhost", "k8sServicePort": port}
    return given | {"cilium": {"kubeProxy": {"replace": True}, "values": values}}


@pytest.mark.parametrize(
    ("given", "error"),
    [
        (sections(localProxy=False), "cluster.localProxy: 3 control planes need one address"),
        (sections(localProxy=True, endpoint="api.example.net"), "nodes reach the API through `endpoint`"),
        (sections(localProxy=True, virtualIp="192.0.2.9"), "nodes reach the API through `virtualIp`"),
        (on_metal(1, {"reserveEndpoint": True}, localProxy=True), "gives nodes an endpoint for the API; remove this"),
        (on_metal(1, {}, localProxy=True), None),
        (on_metal(3, {}, localProxy=True), "cluster.externalEndpoint: without a reserved address"),
        (on_metal(3, {"reserveEndpoint": False}), "cluster.externalEndpoint: without a reserved address"),
        (sections(apiPort=7445), "cluster.apiPort: is the port of each node's local proxy"),
        (with_cilium(sections(), 7445), None),
        (with_cilium(sections(), 6443), "no API on this port"),
        (with_cilium(sections(virtualIp="192.0.2.9"), 7445), "no API on this port"),
    ],
)
def test_settings_that_contradict_the_proxy_are_refused(given, error):
    assert [error in str(each) for each in loader.read(given).errors] == ([True] if error else [])


class ProxiedMetal(MetalMocks):
    def new_resource(self, args):
        name, outputs = super().new_resource(args)
        return name, outputs | ({"endpoint": "127.0.0.1:7445"} if args.typ.endswith(":Cluster") else {})


def test_cilium_and_autoscaled_nodes_go_through_the_proxy():
    given = {
        "cluster": {"version": "1.34.3", "localProxy": True, "externalEndpoint": "api.example.net"},
        "metal": {"authToken": TOKEN, "metro": "dc"},
        "nodes": {f"cp-{n}": {"role": "control-plane"} for n in (1, 2, 3)},
        "pools": {"burst": {"max": 3}},
        "cilium": {"kubeProxy": {"replace": True}},
        "autoscaler": {},
    }
    graph = mocks.declare(lambda: stack.build(loader.read(given).require()), doubles=ProxiedMetal())
    assert not graph.of("ReservedIpBlock")
    (values,) = (revealed(each)["values"] for each in graph.of("Release").values())
    assert (values["k8sServiceHost"], values["k8sServicePort"]) == ("127.0.0.1", "7445")

    file = configparser.ConfigParser(interpolation=None)
    file.read_string(revealed(graph.of("Secret")["cluster-autoscaler-cloud-config"])["stringData"]["cloud-config"])
    script = base64.b64decode(json.loads(file['nodegroupdef "burst"']["cloudinit"])).decode()
    encoded = shlex.split(script.partition("\nsteps=(")[2].partition(")")[0])
    steps = "".join(base64.b64decode(each).decode() for each in encoded)
    assert all(f"server 10.66.{number}.3:6443" in steps for number in (1, 4, 5))
    assert "containerd haproxy )" in steps
    assert "unit=slipway-follow-control-planes.timer" in steps


def test_the_proxy_adds_little_to_user_data():
    def size(*servers):
        config = user_data.NodeBootstrapConfig(
            settings=Cluster(version="1.34.3"),
            authority_hash="sha256:abc",
            labels={},
            taints=[],
            private_network="10.0.0.0/8",
            api_servers=servers,
        )
        return len(gzip.compress(user_data.plain_script(config, token="t", endpoint="e").encode()))

    assert 0 < size("10.0.0.1:6443", "10.0.0.2:6443", "10.0.0.3:6443") - size() < 2500
