"""How a fake host answers the scripts of `slipway status`: as a healthy one does, unless a test has broken it."""

import base64
import ipaddress
import json

from slipway.provider.kubeadm.decide.object_drift import OBJECTS
from slipway.provider.kubeadm.status import api_facts

DNS_POD = {
    "metadata": {"uid": "dns"},
    "spec": {"nodeName": "cp-1"},
    "status": {"conditions": [{"type": "Ready", "status": "True"}], "podIPs": [{"ip": "10.244.0.2"}]},
}
DNS_SERVICE = {"spec": {"clusterIP": "10.96.0.10", "ports": [{"port": 53}]}}


def workload(kind, name, available=2, wanted=2, namespace="kube-system"):
    counts = {"numberAvailable": available, "desiredNumberScheduled": wanted, "availableReplicas": available}
    spec = {"replicas": wanted, "selector": {"matchLabels": {"app": name}}}
    return {"kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec, "status": counts}


class Health:
    """A part of `simulated_host.Host`."""

    def do_api_ready(self):
        self.do_serving(self.stamp.get("cluster"))

    def do_api_read(self, paths):
        self.do_api_ready()
        usual = {
            api_facts.NODES: {"items": list(self.world.nodes.values())},
            api_facts.DNS_PODS: {"items": [DNS_POD]},
            api_facts.DNS_SERVICES: {"items": [DNS_SERVICE]},
        }
        for path in (path for path in paths if path.startswith("/apis/apps/")):
            *_, namespace, kinds, name = path.split("/")
            usual[path] = workload("DaemonSet" if kinds == "daemonsets" else "Deployment", name, namespace=namespace)
        kept = {entry.path: self.world.objects.get(key) for key, entry in OBJECTS.items()}
        usual |= {path: live | usual.get(path, {}) for path, live in kept.items() if live}
        answers = {path: (200, body) for path, body in usual.items()} | self.world.api_answers
        return "".join(
            f"{json.dumps(body)}\nstatus={status}\n"
            for status, body in (answers.get(path, (404, {})) for path in paths)
        )

    def do_health(self, api_service, dns_service, dns_pods, dns_query, **values):
        reply = base64.b64encode(base64.b64decode(dns_query) + ipaddress.IPv4Address(api_service).packed).decode()
        lines = [self.do_observe(**values), "health.calls_services=", f"health.reply={api_service}:443 "]
        lines += [f"health.reply={server} {reply}" for server in (dns_service, *dns_pods) if server]
        if self.control_plane:
            lines.append(self.do_etcd_status())
        return "\n".join(lines)

    def do_etcd_status(self):
        world = self.world
        running = [number for number, host in world.members.items() if host.in_etcd]
        status = {
            "header": {"member_id": next(n for n, host in world.members.items() if host is self), "revision": 7},
            "version": "3.6.5",
            "leader": running[0] if len(running) > len(world.members) // 2 else 0,
            "dbSize": 2**31 if world.etcd_is_full else 2**24,
            "dbSizeInUse": 2**23,
            "errors": ["memberID:1 alarm:NOSPACE "] * world.etcd_is_full,
        }
        members, health = self.do_etcd_members().splitlines()
        values = {"status": json.dumps([{"Status": status}]), "members": members, "health": health, "quota": 2**31}
        return "\n".join(f"etcd.{name}={value}" for name, value in values.items())
