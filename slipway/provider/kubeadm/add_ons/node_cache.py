"""The objects of NodeLocal DNSCache.

It asks CoreDNS for every name, so the upstreams, the stub domains and the user's own edits hold for it too. Where it
also listens on the address of the Service kube-dns, running pods use it at once, and fall back when it stops.
"""

from collections.abc import Sequence

from slipway.provider.kubeadm.add_ons import manifests
from slipway.provider.kubeadm.add_ons.manifests import SYSTEM, Object
from slipway.settings.cluster.add_ons import CACHE_ADDRESS

NAME = "node-local-dns"
_UPSTREAM = "kube-dns-upstream"
_HEALTH_PORT = 9254  # upstream's 8080 is often taken on a host
# The program fills in the addresses that it listens on, and that of the Service `_UPSTREAM`.
_COREFILE = f"""\
.:53 {{
    errors
    bind __PILLAR__LOCAL__DNS__
    cache {{
        success 9984 30
        denial 9984 5
    }}
    forward . __PILLAR__CLUSTER__DNS__ {{
        force_tcp
    }}
    health {CACHE_ADDRESS}:{_HEALTH_PORT}
    prometheus :9253
    reload
}}
"""


def objects(image: str, addresses: Sequence[str]) -> list[Object]:
    ports = [{"name": name.lower(), "port": 53, "protocol": name} for name in ("UDP", "TCP")]
    health = {"httpGet": {"host": CACHE_ADDRESS, "port": _HEALTH_PORT, "path": "/health"}, "timeoutSeconds": 5}
    container = {
        "name": "node-cache",
        "image": image,
        "args": [
            f"-localip={','.join(addresses)}",
            f"-upstreamsvc={_UPSTREAM}",
            f"-health-port={_HEALTH_PORT}",
            "-metrics-listen-address=127.0.0.1:9353",
            "-conf=/etc/Corefile",
            "-pidfile=/tmp/node-cache.pid",  # without one, it waits a minute before it takes any traffic
        ],
        "resources": {"requests": {"cpu": "25m", "memory": "20Mi"}},
        "securityContext": {"capabilities": {"add": ["NET_ADMIN"]}},
        "readinessProbe": health | {"periodSeconds": 5},
        "livenessProbe": health | {"initialDelaySeconds": 60},
        "volumeMounts": [
            {"name": "config", "mountPath": "/etc/coredns"},
            {"name": "xtables-lock", "mountPath": "/run/xtables.lock"},
        ],
    }
    pod = {
        "automountServiceAccountToken": False,
        "dnsPolicy": "Default",
        "containers": [container],
        "volumes": [
            {"name": "config", "configMap": {"name": NAME}},
            {"name": "xtables-lock", "hostPath": {"path": "/run/xtables.lock", "type": "FileOrCreate"}},
        ],
    }
    return [
        manifests.new("v1", "Service", _UPSTREAM, SYSTEM, spec={"selector": {"k8s-app": "kube-dns"}, "ports": ports}),
        manifests.new("v1", "ConfigMap", NAME, SYSTEM, data={"Corefile.base": _COREFILE}),
        manifests.node_agent(NAME, pod),
    ]
