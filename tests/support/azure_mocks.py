"""Azure stacks under Pulumi's mocks, which answer with the outputs that Azure would add."""

import base64
import gzip

import pulumi

from slipway.components import stack
from slipway.settings.core import loader
from tests.support import mocks
from tests.support.mocks import revealed

SUBSCRIPTION = "3f2d8c1e-5b7a-4c9d-8e6f-0a1b2c3d4e5f"
GROUP = f"/subscriptions/{SUBSCRIPTION}/resourceGroups/Our-Group"
THEIRS = f"/subscriptions/{SUBSCRIPTION}/resourceGroups/hub/providers/Microsoft.Network/virtualNetworks/shared/subnets"
KEY = "planted-private-key"
_NAMES = ("vmName", "vmScaleSetName", "vaultName", "networkSecurityGroupName", "virtualNetworkName")


class AzureMocks(pulumi.runtime.Mocks):
    def __init__(self, state=None):
        self.interfaces, self.state = 0, state or {}

    def new_resource(self, args):
        kind, inputs = args.typ.rpartition(":")[2], args.inputs
        self.interfaces += kind == "NetworkInterface"
        own = {
            "PrivateKey": {"privateKeyPem": KEY, "publicKeyOpenssh": "ssh-rsa AAAA\n"},
            "PublicIPAddress": {"ipAddress": "198.18.0.1", "dnsSettings": {"fqdn": f"{args.name}.example.net"}},
            "LoadBalancer": {"frontendIPConfigurations": [{"privateIPAddress": "10.0.0.100"}]},
            "NetworkInterface": {"ipConfigurations": [{"privateIPAddress": f"10.0.1.{self.interfaces}"}]},
            "VirtualMachine": {"vmId": f"id-of-{args.name}"},
            "UserAssignedIdentity": {"clientId": f"client-{args.name}", "principalId": f"principal-{args.name}"},
            "Vault": {"properties": {"tenantId": "tenant", "sku": {"family": "A", "name": "standard"}}},
            "Release": {"status": {"revision": 1}},
            "Identity": {"clusterId": "id"},
            "Cluster": {"endpoint": "10.0.0.100:6443", "authorityHash": "sha256:abc", "kubeconfig": "{}"},
            "Node": {"certificatesExpire": "2099"},
        }.get(kind, {})
        if kind == "ResourceGroup":
            return GROUP, {"name": "Our-Group"}
        if args.typ.startswith("azure-native:"):
            name = next((inputs[key] for key in _NAMES if key in inputs and kind != "Subnet"), args.name)
            # Identities go in as a list, and come out as a map.
            own |= {"identity": {"type": "UserAssigned"}} if "identity" in inputs else {}
            return f"{GROUP}/providers/{kind}/{name}", {"name": name, **own}
        metadata = {"name": f"{args.name}-generated", **inputs.get("metadata", {})}
        return args.name, {**inputs, "metadata": metadata, **own}

    def call(self, args):
        if args.token.startswith("pulumi:pulumi:"):
            of_stack = {"endpoint": "https://10.0.0.100:6443"} if self.state else {}
            return {"outputs": of_stack if args.token.endswith("readStackOutputs") else self.state}
        if args.token.endswith(":getSubnet"):
            prefixes = {"nodes": ["2001:db8::/64", "172.20.0.0/22"], "leaders": ["172.20.8.0/28"]}
            prefixes["guarded"] = ["172.20.9.0/24"]
            way_out = {"natGateway": {"id": "theirs"}} if args.args["subnetName"] == "nodes" else {}
            way_out |= {"networkSecurityGroup": {"id": "theirs"}} if args.args["subnetName"] == "guarded" else {}
            return {"addressPrefixes": prefixes[args.args["subnetName"]], **way_out}
        return {"subscriptionId": SUBSCRIPTION, "tenantId": "tenant", "clientId": "me", "objectId": "me"}


def settings(azure=None, **sections):
    usual = {
        "cluster": {"version": "1.34.3"},
        "azure": {"location": "westeurope", "allowedNetworks": ["203.0.113.0/24"], **(azure or {})},
        "nodes": {"cp-1": {"role": "control-plane"}, "w-1": {}},
        "calico": {},
    }
    return loader.read({name: part for name, part in (usual | sections).items() if part is not None})


def state_of(graph, earlier_defaults=()):
    """What a run of this graph leaves of its site, its group and its machines. None stands for a run of 0.1.0."""
    site = {} if earlier_defaults is None else {"earlierDefaults": list(earlier_defaults)}
    state = {"site": {"type": "slipway:index:AzureSite", "outputs": site}}
    for key, each in graph.items():
        if key.split()[0] in ("ResourceGroup", "VirtualMachine", "VirtualMachineScaleSet"):
            name = each.inputs.get("vmName") or each.inputs.get("vmScaleSetName") or "Our-Group"
            state[key] = {"type": each.request.type, "outputs": {"name": name, "location": each.inputs["location"]}}
    return state


def build(azure=None, state=None, **sections):
    read = settings(azure, **sections).require()
    return mocks.declare(lambda: stack.build(read), doubles=AzureMocks(state))


def custom_data(profile):
    return base64.b64decode(revealed(profile)["osProfile"]["customData"]).decode()


def unpacked(secret):
    return gzip.decompress(base64.urlsafe_b64decode(revealed(secret)["properties"]["value"])).decode()
