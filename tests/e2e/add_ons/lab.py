"""What the lab tests of the cluster's own add-ons share."""

import json

from slipway.lab.core import debian, images, smoke_test, upstream
from tests.support.project import eventually
from tests.tools import programs

SERVER, IN_STUB_DOMAIN, ELSEWHERE = "10.96.0.53", "192.0.2.7", "192.0.2.8"
DNS = {"stubDomains": {"corp.example": SERVER}, "upstreams": f"{SERVER}:5353"}
SYSTEM = "--namespace=kube-system"


def image_of(program):
    """Puts it where every lab's mirror finds it."""
    name, path = f"docker.io/slipway-lab/{program}:test", programs.add_on(program)
    registry = images.Registry(upstream.store(), debian.artifacts(print) / "image-base")
    registry.add(name, {f"usr/local/bin/{program}": path}, [program])
    return {"image": name}


def named(kind, name, api_version="v1", **body):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "labels": {"app": name}}, **body}


def start(kube, name, node, script="exec sleep 86400", container=None, **more):
    """Starts a pod, and returns its address."""
    spec = smoke_test.pod_spec(script) | {"tolerations": [{"operator": "Exists"}], "terminationGracePeriodSeconds": 0}
    spec["containers"][0] |= container or {}
    kube.apply(named("Pod", name, spec=spec | {"nodeSelector": {"kubernetes.io/hostname": node}} | more))
    eventually(lambda: kube.get("pod", name)["status"]["phase"] == "Running", seconds=300)
    return kube.get("pod", name)["status"]["podIP"]


def serve_names(kube):
    """A DNS server that gives one address for every name on port 53, and another on 5353."""
    block = '.:%d {\n template IN A {\n  answer "{{ .Name }} 60 IN A %s"\n }\n}\n'
    ports = [{"name": f"p{port}", "port": port, "protocol": "UDP"} for port in (53, 5353)]
    ports += [each | {"name": f"t{each['port']}", "protocol": "TCP"} for each in ports]
    kube.apply(
        named("ConfigMap", "names", data={"Corefile": block % (53, IN_STUB_DOMAIN) + block % (5353, ELSEWHERE)}),
        named("Service", "names", spec={"clusterIP": SERVER, "selector": {"app": "names"}, "ports": ports}),
    )
    image = kube.get("deployment", "coredns", SYSTEM)["spec"]["template"]["spec"]["containers"][0]["image"]
    container = {"image": image, "volumeMounts": [{"name": "names", "mountPath": "/etc/coredns"}]}
    start(
        kube, "names", "cp-1", "exec /coredns", container, volumes=[{"name": "names", "configMap": {"name": "names"}}]
    )


def assert_resolves(kube, pod):
    answers = {"db.corp.example": IN_STUB_DOMAIN, "www.example.net": ELSEWHERE}
    for name, address in (answers | {"kubernetes.default.svc.cluster.local": "10.96.0.1"}).items():
        ask = ("exec", pod, "--", "nslookup", "-type=a", f"{name}.")
        eventually(lambda ask=ask, address=address: f"Address: {address}\n" in kube(*ask, check=False), seconds=30)


def dns_nodes(kube):
    pods = json.loads(kube("get", "pods", SYSTEM, "--selector=k8s-app=kube-dns", "--output=json"))["items"]
    return sorted(pod["spec"].get("nodeName", "") for pod in pods if "deletionTimestamp" not in pod["metadata"])
