"""The service that approves kubelets' serving certificates, and its objects in the cluster."""

from ipaddress import IPv4Network, IPv6Address, ip_network
from typing import Any

from slipway.contract.kubeadm import Member
from slipway.host import shell
from slipway.host.files import File, FileSet
from slipway.rendering import render
from slipway.settings.cluster import Cluster

SCRIPT = "approve-kubelets"
UNIT = f"slipway-{SCRIPT}"
PATHS = (f"/opt/slipway/bin/{SCRIPT}", f"/etc/systemd/system/{UNIT}.service")
USER = "slipway:kubelet-approver"
FIXED_NODES = "slipway-fixed-nodes"
"""The ConfigMap in which Slipway lists the addresses of each node in the stack."""
REPORTED_NAMES = "slipway-reported-node-names"
"""The ConfigMap in which the approver keeps what other nodes, and cloud controllers, reported at first."""
_CLOUD = "+cloud"
_NEVER_A_NODES = ("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3", "::/127", "fe80::/10", "ff00::/8")
_RBAC = "rbac.authorization.k8s.io"


def _range(cidr: str) -> str:
    network = ip_network(cidr, strict=False)
    prefix = "::ffff:" if isinstance(network, IPv4Network) else ""
    return "-".join(IPv6Address(f"{prefix}{network[end]}").packed.hex() for end in (0, -1))


def service(settings: Cluster) -> FileSet:
    networks = [*settings.both("service_cidr").split(","), *settings.both("pod_cidr").split(","), *_NEVER_A_NODES]
    values: dict[str, shell.Value] = {
        "user": USER,
        "fixed_nodes": FIXED_NODES,
        "reported_names": REPORTED_NAMES,
        "cloud": _CLOUD,
        "reserved_names": ["*.svc", "*.svc.*"],
        "reserved_ranges": list(map(_range, networks)),
    }
    program, unit = PATHS
    files = [
        File(program, shell.compose(SCRIPT, values), "755"),
        File(unit, render("host/approve-kubelets.service", program=program)),
    ]
    return FileSet("node", files, UNIT)


def entry(settings: Cluster, member: Member) -> str:
    """A node's entry in `FIXED_NODES`: its addresses, and whether a cloud controller may add more."""
    has_cloud = settings.kubelet.under(member.kubelet).extra_args.get("cloud-provider") == "external"
    return " ".join(filter(None, [member.private_address, member.private_address_ipv6, _CLOUD if has_cloud else None]))


def _role(kind: str, rules: list[dict[str, list[str]]], **place: str) -> list[dict[str, Any]]:
    header = {"apiVersion": f"{_RBAC}/v1", "metadata": {"name": USER, **place}}
    binding = {
        "roleRef": {"apiGroup": _RBAC, "kind": kind, "name": USER},
        "subjects": [{"apiGroup": _RBAC, "kind": "User", "name": USER}],
    }
    return [{**header, "kind": kind, "rules": rules}, {**header, "kind": f"{kind}Binding", **binding}]


def _rule(group: str, resource: str, verbs: str, *names: str) -> dict[str, list[str]]:
    only = {"resourceNames": list(names)} if names else {}
    return {"apiGroups": [group], "resources": [resource], "verbs": verbs.split(), **only}


OBJECTS = [
    *_role(
        "ClusterRole",
        [
            _rule("certificates.k8s.io", "certificatesigningrequests", "get list watch"),
            _rule("certificates.k8s.io", "certificatesigningrequests/approval", "update"),
            _rule("certificates.k8s.io", "signers", "approve", "kubernetes.io/kubelet-serving"),
            _rule("", "nodes", "list"),
        ],
    ),
    *_role(
        "Role",
        [_rule("", "configmaps", "get", FIXED_NODES), _rule("", "configmaps", "get patch", REPORTED_NAMES)],
        namespace="kube-system",
    ),
    *(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "kube-system"}}
        for name in (FIXED_NODES, REPORTED_NAMES)
    ),
]
