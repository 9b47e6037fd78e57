"""Stacks on Hetzner under Pulumi's mocks, which answer with the outputs that Hetzner would add."""

import itertools
import json

import pulumi

from slipway.components import stack
from slipway.settings.core import loader
from tests.support import mocks
from tests.support.mocks import revealed

TOKEN = "planted0token" + "7" * 51
RESERVED = "198.18.0.1"
POOLS = {"cp": {"role": "control-plane", "count": 3}, "web": {"count": 2}}


class HetznerMocks(pulumi.runtime.Mocks):
    def __init__(self, state=None):
        self.ids, self.state = itertools.count(1), state or {}

    def new_resource(self, args):
        kind, inputs, number = args.typ.rpartition(":")[2], args.inputs, next(self.ids)
        own = {
            "PrivateKey": {"privateKeyOpenssh": f"private-{args.name}", "publicKeyOpenssh": f"public-{args.name}\n"},
            "PrimaryIp": {"ipAddress": RESERVED},
            "Server": {"networks": [{"ip": f"10.0.0.{number}"}], "ipv4Address": RESERVED},
            "Release": {"status": {"revision": 1}},
            "Identity": {"clusterId": "id"},
            "Cluster": {"endpoint": "10.0.0.254:6443", "authorityHash": "sha256:abc", "kubeconfig": "{}"},
            "Node": {"certificatesExpire": "2099"},
        }.get(kind, {})
        if args.typ.startswith("hcloud:"):
            return str(number), {**inputs, **own}
        metadata = {"name": f"{args.name}-generated", **inputs.get("metadata", {})}
        return args.name, {**inputs, "metadata": metadata, **own}

    def call(self, args):
        of_stack = {"endpoint": f"https://{RESERVED}:6443"} if self.state else {}
        return {"outputs": of_stack if args.token.endswith("readStackOutputs") else self.state}


def settings(hetzner=None, **sections):
    usual = {
        "cluster": {"version": "1.34.3"},
        "hetzner": {"token": TOKEN, "location": "fsn1", "size": "cx23", "allowedNetworks": ["203.0.113.0/24"]}
        | (hetzner or {}),
        "pools": POOLS,
    }
    return loader.read({name: part for name, part in (usual | sections).items() if part is not None})


def build(hetzner=None, state=None, **sections):
    read = settings(hetzner, **sections).require()
    return mocks.declare(lambda: stack.build(read), doubles=HetznerMocks(state))


def state_of(graph):
    """What a whole run of this graph leaves, by URN."""
    state = {}
    for key, each in graph.items():
        kind, name = each.request.type, each.request.name
        if key.split()[0] in ("SshKey", "Server", "Host", "Node"):
            outputs = {"version": "1.34.3"} if kind.startswith("slipway") else revealed(each.inputs)
            parent = "slipway:index:HetznerServer$" if key.startswith("Server") else ""
            state[f"urn:pulumi:stack::project::{parent}{kind}::{name}"] = {"type": kind, "outputs": outputs}
    return state


def cloud_config(graph, name):
    header, _, rest = revealed(graph[f"Server hetzner-{name}"].inputs)["userData"].partition("\n")
    assert header == "#cloud-config"
    return json.loads(rest)
