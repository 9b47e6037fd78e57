"""How a fake host answers the scripts of `slipway status`: as a healthy one does, unless a test has broken it."""

import base64
import ipaddress
import json

from slipway.host.files import kubelet_approver
from slipway.provider.kubeadm.decide.object_drift import OBJECTS, by_key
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

    def do_health(self, api_service, dns_service, dns_pods, dns_query, from_pods, **values):
        reply = base64.b64encode(base64.b64decode(dns_query) + ipaddress.IPv4Address(api_service).packed).decode()
        lines = [self.do_observe(**values), "health.calls_services=", f"health.reply={api_service}:443 "]
        lines += [f"health.reply={server} {reply}" for server in (dns_service, *dns_pods) if server]
        if from_pods == "true" and api_facts.ANY_POLICY in self.world.api_answers:  # it denies every pod's egress
            lines = [line for line in lines if not line.startswith("health.reply=")]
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


class KubeletTls:
    """A part of `simulated_host.Host`: the kubelets' certificates, and the approver's objects."""

    verifies_kubelets = False

    def take_verification(self):
        self.verifies_kubelets = bool(self.control_plane) and '"/etc/kubernetes/pki/ca.crt"' in self.world.stored
        if self.verifies_kubelets:
            self.world.lost_logs |= {name for name in self.world.nodes if self._handshake(name) == 60}

    def _handshake(self, name):
        """curl's exit status. A Node without a host stands for an autoscaled one that joined before the hardening."""
        hosts = [host for host in self.world.hosts.values() if host.stamp.get("node") == name]
        if f"harden-kubelet {name}" in self.world.events:
            return 0
        if not hosts or "serverTLSBootstrap" not in hosts[0].kubelet_config:
            return 60
        is_approved = any(kubelet_approver.PATHS[0] in host.files for host in self.world.members.values())
        return 0 if is_approved and name in self._fixed_nodes else 35

    @property
    def _fixed_nodes(self):
        return self.world.approver_objects.get(f"ConfigMap/{kubelet_approver.FIXED_NODES}", {}).setdefault("data", {})

    def do_kubelet_certificates(self, urls):
        names = {
            f"https://{node['status']['addresses'][0]['address']}": name for name, node in self.world.nodes.items()
        }
        return "\n".join(f"{index} {self._handshake(names[url.rpartition(':')[0]])}" for index, url in enumerate(urls))

    def kubectl_for_tls(self, arguments, input):
        """None for a request that is about something else."""
        from tests.support.simulated_host import ScriptFailedError

        objects = self.world.approver_objects
        if arguments[-1].endswith("/proxy/healthz"):
            if self._handshake(arguments[-1].split("/")[4]) not in (0, *([] if self.verifies_kubelets else [60])):
                raise ScriptFailedError("error trying to reach service: remote error: tls: internal error")
        elif "slipway-harden-kubelet" in input:
            self.world.events.append(f"harden-kubelet {json.loads(input)['spec']['nodeName']}")
        elif "slipway-harden-kubelet" in str(arguments):
            return json.dumps({"status": {"phase": "Succeeded"}})
        elif f"configmap/{kubelet_approver.FIXED_NODES}" in arguments:
            if f"ConfigMap/{kubelet_approver.FIXED_NODES}" not in objects:
                raise ScriptFailedError("Error from server (NotFound)")
            patch, entries = json.loads(input), self._fixed_nodes
            wanted = patch[0]["value"] if "--type=json" in arguments else entries | patch["data"]
            entries.clear()
            entries |= {name: entry for name, entry in wanted.items() if entry}
        elif kubelet_approver.USER not in input:
            return None
        elif "apply" in arguments:
            objects |= {key: objects.get(key, {}) | each for key, each in by_key(json.loads(input)["items"]).items()}
        elif "delete" in arguments:
            objects.clear()
        return json.dumps({"items": list(objects.values())})
