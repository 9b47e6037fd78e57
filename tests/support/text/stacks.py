"""Stacks that between them have every section, and all that each would send anywhere."""

import json
import re

import asyncssh
import pulumi

from slipway.components import stack
from slipway.contract.kubeadm import ClusterSpec, HostSpec, NodeSpec
from slipway.host import files as host_files
from slipway.host import shell
from slipway.host import steps as host_steps
from slipway.host.facts import Interface
from slipway.host.files import audit_oidc, kubeadm_config
from slipway.host.files import containerd as containerd_files
from slipway.provider.kubeadm.act import cluster
from slipway.provider.kubeadm.decide import labels_taints
from slipway.provider.kubeadm.observe.cluster_facts import NodeFacts
from slipway.settings.core import loader
from tests.support import bootkube, mocks
from tests.support.fakes.metal import TOKEN
from tests.support.icp import IcpMocks

_HOST = {"files": {"/etc/note": {"content": "text"}}, "sysctls": {"kernel.domainname": "name"}}
_RECIPIENT = "age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p"
_CLUSTER = {
    **_HOST,
    "version": "1.34.3",
    "uncheckedKeys": ["name"],  # the key under which text is put into a map of flags or fields
    "proxy": {"http": "http://proxy.test"},
    "mirrors": {"registries": {"docker.io": {"url": "https://mirror.test"}}},
    "oidc": {"issuerUrl": "https://login.test", "clientId": "id", "groups": {"ops": [{"role": "view"}]}},
}
_LOGIN = {"user": "ops", "privateKeyFile": "key", "bastion": {"address": "jump.test", "privateKeyFile": "key"}}
_CHART = {"chart": "app", "repository": "https://charts.test", "version": "1.0.0", "username": "u", "password": "p"}
_CHART_LOGIN = {"username": "u", "password": "p"}
_NODES = {"cp-1": {"role": "control-plane", "address": "192.0.2.11", "schedulable": True, "ssh": _LOGIN, **_HOST}}
_PLAIN = {"w-1": {"address": "192.0.2.21"}}  # which overrides nothing of the cluster's
_OWN = {"cluster": _CLUSTER | {"network": "routed"}, "nodes": _NODES | _PLAIN, "ssh": _LOGIN}
_ADMIN = json.dumps(
    {
        "clusters": [{"name": "c", "cluster": {"server": "https://192.0.2.11:6443"}}],
        "users": [{"name": "u", "user": {"token": "t"}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "current-context": "c",
    }
)
_KEY = asyncssh.generate_private_key("ssh-ed25519").export_private_key().decode()
_PUBLIC_KEY = asyncssh.import_private_key(_KEY).export_public_key().decode()
_EXISTING = {"kubeconfig": {"content": _ADMIN, "podCidr": "10.244.0.0/16"}}
_BGP = {"asn": 65001, "peers": {"tor": {"address": "192.0.2.1", "asn": 65530}}}
_CLOUD = {
    "cluster": _CLUSTER,
    "nodes": {"cp-1": {"role": "control-plane"}},
    "pools": {"burst": {"min": 0, "max": 2, **_HOST}},
    "calico": {},
    "autoscaler": {},
}
_STORAGE = {"endpoint": "https://s3.test", "bucket": "bucket", "accessKeyId": "id", "secretAccessKey": "key"}
_DOWNLOAD = {"url": "https://files.test/icp.tar.gz", "username": "u", "password": "p"}
_SMALL = {"cluster": {"version": "1.34.3"}, "nodes": _NODES}

# Each has the patterns of the places that are tried in it.
STACKS = {
    "own": (
        r"cluster|nodes(?!\.\*\.(metal|azure|hetzner))|ssh|bgp|backup|maintenance",
        _OWN | {"bgp": _BGP, "backup": {"recipients": _RECIPIENT, "s3": _STORAGE}},
    ),
    "lab": (
        "lab",
        {"lab": {"registries": {"r.test": {"url": "https://r.test"}}}, "nodes": {"cp": {"role": "control-plane"}}},
    ),
    "metal": (
        r"cluster\.(?!oidc|audit|apiServer|controllerManager|scheduler|etcd)|nodes\.\*\.metal|pools|metal|autoscaler",
        _CLOUD | {"metal": {"authToken": TOKEN, "metro": "dc"}},
    ),
    "azure": (
        r"cluster\.(files|pre)|(nodes|pools)\.\*\.azure|azure",
        _CLOUD | {"azure": {"location": "westeurope", "allowedNetworks": ["203.0.113.0/24"]}},
    ),
    "hetzner": (
        r"cluster\.(files|pre)|(nodes|pools)\.\*\.hetzner|hetzner",
        _CLOUD | {"hetzner": {"token": "t" * 64, "location": "fsn1", "size": "cx23", "allowedNetworks": "203.0.113.7"}},
    ),
    "calico": (r"calico|bgp", _SMALL | {"calico": {**_CHART_LOGIN}, "bgp": _BGP}),
    "cilium": (r"cilium|bgp", _SMALL | {"cilium": {"version": "1.20.0", **_CHART_LOGIN}, "bgp": _BGP}),
    "metallb": (
        "loadBalancer",
        _OWN | {"loadBalancer": {"addresses": ["192.0.2.64/28"], "metallb": {**_CHART_LOGIN}}},
    ),
    "existing": (
        "kubeconfig|charts|manifests",
        _EXISTING
        | {
            "charts": {"app": _CHART},
            "manifests": {
                "site": {"inline": [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "site"}}]}
            },
        },
    ),
    "icp": (
        "icp",
        {
            "icp": {"image": "ibmcom/icp-inception:3.1.2", "registry": {"server": "r.test", **_CHART_LOGIN}},
            "nodes": {"m": {"hostGroups": ["master", "worker"], "address": "192.0.2.11"}},
        },
    ),
    "bootkube": ("bootkube", {"bootkube": bootkube.SECTION}),
}


class _Mocks(IcpMocks):
    def new_resource(self, args):
        if args.typ.endswith(":Device") and args.custom:
            networks = [
                {"family": 4, "public": public, "address": f"{start}.3", "gateway": f"{start}.2"}
                for public, start in ((False, "10.66.1"), (True, "198.18.1"))
            ]
            return args.name, {**args.inputs, "networks": networks}
        if args.typ.startswith("hcloud:"):
            addresses = {"networks": [{"ip": "10.0.0.2"}], "ipv4Address": "198.18.1.3", "ipAddress": "198.18.1.3"}
            return "1", args.inputs | addresses
        key, outputs = super().new_resource(args)
        known = {"clusterId": "id", "claim": "claim", "hostKeys": {}, "clusterName": "pool"}
        known |= {
            "privateAddress": "192.0.2.11",
            "lab": "lab",
            "endpoint": "192.0.2.11:6443",
        }
        keys = {"privateKeyOpenssh": _KEY, "privateKeyPem": _KEY, "publicKeyOpenssh": _PUBLIC_KEY}
        return key, known | outputs | keys | {"kubeconfig": _ADMIN}

    def call(self, args):
        if args.token.endswith(":getDeviceBgpNeighbors"):
            own = {"addressFamily": 4, "customerAs": 65000, "customerIp": "10.66.1.3"}
            return {"bgpNeighbors": [own | {"peerAs": 65530, "peerIps": ["169.254.255.1"], "multihop": True}]}
        return super().call(args)


def _scripts(kind, inputs):
    """What the provider makes of a resource's inputs, as it goes to bash."""
    if kind == "Host":
        spec = HostSpec.model_validate(inputs)
        steps = [host_steps.files(spec), host_steps.kernel(spec), host_steps.packages(spec, spec.settings, "debian")]
        made = [host_files.host(spec.settings), containerd_files.registries(spec.settings)]
        made += [containerd_files.daemon(spec.settings, "pause")]
        steps.append(("binaries", {"url": spec.settings.mirrors.kubernetes}))
    elif kind == "Node":
        spec = NodeSpec.model_validate(inputs)
        made = [host_files.kubelet(spec.settings, spec.kubelet), *host_files.api_server(spec.settings)]
        made += host_files.routed_network(spec, "10.244.0.0/24", Interface("eth0", 1500), "/etc/bird/bird.conf")
        made += [host_files.scheduled_backup(spec)] if spec.backup else []
        hooks = (spec.pre_join_script, spec.post_join_script)
        steps = [step for text in hooks for step in host_steps.hook(spec.settings, "hook", text, node="n", role="r")]
        steps += [host_steps.drain_hook(spec, name, "upgrade") for name in spec.hooks.given]
        patch = labels_taints.patch(NodeFacts(spec.name), labels_taints.wanted(spec))
        steps.append(("kubectl", {"input": json.dumps(patch)}))
    else:
        spec = ClusterSpec.model_validate(inputs)
        config, made = cluster.configuration(spec, min(spec.control_planes)), []
        documents = [*config.init(), config.join("token", control_plane=True), config.upgrade()]
        steps = [("init", {"config": kubeadm_config.as_file(*documents)})]
        if oidc := spec.settings.oidc:
            steps += [
                ("kubectl", {"input": json.dumps(audit_oidc.binding(*grant))}) for grant in audit_oidc.grants(oidc)
            ]
    return [shell.compose(*step) for step in [*steps, *(("files", bundle.values) for bundle in made)]]


def sent(sections):
    """The stack's outputs and its resources' inputs. For hosts, the scripts that those inputs become."""
    if "bootkube" in sections:
        made = bootkube.built(**sections["bootkube"])
        return [made.copies, made.outputs]
    settings, found = loader.read(sections).require(), []

    def program():
        pulumi.Output.from_input(stack.build(settings)).apply(found.append)

    for declared in mocks.declare(program, doubles=_Mocks("")).values():
        inputs = json.loads(re.sub(r"(?<=\d)\.0(?=[,}])", "", json.dumps(mocks.revealed(declared.inputs))))
        package, _, kind = declared.request.type.rpartition(":")
        if package == "slipway:index" and kind in ("Host", "Node", "Cluster"):
            found += [*_scripts(kind, inputs), inputs.get("login")]
        else:
            # These hold only pieces of secrets, to be hidden in output.
            masks = "stdin" if declared.request.type == "command:local:Command" else "masks"
            found.append(inputs | {masks: None})
    return found
