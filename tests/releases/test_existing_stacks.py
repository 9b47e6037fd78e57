"""A newer Slipway must give the hosts of an unchanged stack the same configuration, unless it hardens them.

existing_stacks.json holds digests of what release 0.1.0 made of the stack below. It is never regenerated:
a difference here would restart or drain users' nodes. Scripts count by their values and not by their code,
since a program's new code restarts nothing (files.sh). test_graphs.py covers the resources themselves.
"""

import hashlib
import json
import pathlib
import re

import pulumi

from slipway.components import stack
from slipway.contract.kubeadm import ClusterSpec, HostSpec, NodeSpec
from slipway.host import files as host_files
from slipway.host import shell
from slipway.host.facts import Interface
from slipway.provider.kubeadm.act import cluster, prepare
from slipway.provider.kubeadm.decide import plan
from slipway.settings.core import loader
from tests.support import mocks

SECTIONS = {
    "cluster": {
        "version": "1.34.3",
        "network": "routed",
        "hardened": False,
        "virtualIp": "192.0.2.5",
        "externalEndpoint": "api.example.net",
        "apiServer": {"extraArgs": {"v": "2"}},
        "kubelet": {"config": {"maxPods": 50, "evictionHard": {"nodefs.available": "5%"}}, "extraArgs": {"v": "1"}},
        "mirrors": {"registries": {"docker.io": "https://mirror.example.net"}},
    },
    "nodes": {
        "cp": {"role": "control-plane", "address": "192.0.2.11"},
        "w": {"address": "192.0.2.21", "labels": {"rack": "a"}},
    },
}


class Mocks(pulumi.runtime.Mocks):
    def new_resource(self, args):
        outputs = {"clusterId": "id", "claim": "claim", "hostKeys": {}, "authorityHash": "hash", "kubeconfig": "{}"}
        return args.name, args.inputs | outputs | {"endpoint": "192.0.2.5:6443", "certificatesExpire": "2099"}

    def call(self, args):
        return {}


def short(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def observed():
    settings = loader.read(SECTIONS).require()
    graph = mocks.declare(lambda: stack.build(settings), doubles=Mocks())
    inputs = json.loads(re.sub(r"(?<=\d)\.0(?=[,}])", "", json.dumps({key: it.inputs for key, it in graph.items()})))
    hosts = {name: HostSpec.model_validate(inputs[f"Host cluster-{name}"]) for name in settings.nodes}
    nodes = {name: NodeSpec.model_validate(inputs[f"Node cluster-{name}"]) for name in settings.nodes}
    config = cluster.configuration(ClusterSpec.model_validate(inputs["Cluster cluster"]), "cp")
    # kubeadm stores the others in the cluster. It reads InitConfiguration only when it creates one.
    documents = [each for each in config.init() if each["kind"] != "InitConfiguration"]
    return {
        "prepared": {name: prepare.digest(spec) for name, spec in hosts.items()},
        "applied": {name: plan.applied(it.settings, it.role, it.external_endpoint) for name, it in nodes.items()},
        "kubeadm": short(documents),
        "keepalived": short(host_files.virtual_ip(config.settings, "192.0.2.11", Interface("eth0", 1500)).values),
    }


def test_stamps_and_files_are_those_of_the_last_release(monkeypatch):
    monkeypatch.setattr(shell, "_source", lambda name: name)
    assert observed() == json.loads(pathlib.Path(__file__).with_name("existing_stacks.json").read_text())
