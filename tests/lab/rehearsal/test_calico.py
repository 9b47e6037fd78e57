"""Traffic with the real Calico as the pod network, through routers that spread connections over their next hops.

SLIPWAY_TEST_IMAGES names a folder with archives of Calico's images, and SLIPWAY_TEST_CALICO a checkout of the same
release, for its charts, manifest and BIRD template. Lab machines share this computer's kernel, so the images must be
built without Calico's eBPF programs and mounts.
"""

import contextlib
import json
import os
import pathlib
import sys
import threading
import time

import pytest

from slipway import yamlio
from slipway.errors import SlipwayError
from slipway.lab.core import plugins, smoke_test, system
from slipway.lab.core.machine import Machine
from slipway.lab.core.router import Router
from slipway.lab.fakes import metallb
from slipway.settings.bgp import Peer
from slipway.settings.calico import Calico
from slipway.settings.lab import image_archives
from tests.support.project import ROOT, Project, eventually
from tests.support.rehearsal import Rehearsal

pytestmark = [pytest.mark.lab, pytest.mark.slow]
VERSION, FOREIGN, PATIENCE = Calico().source.version, "198.19.0.0/24", 400
_REQUESTS = """
import sys, urllib.request
direct, count = urllib.request.build_opener(urllib.request.ProxyHandler({})), 0
for _ in range(int(sys.argv[2])):
    try:
        count += direct.open(sys.argv[1], timeout=3).read() == b"hello\\n"
    except OSError:
        pass
print(count)
"""


@pytest.fixture
def images():
    folder = os.environ.get("SLIPWAY_TEST_IMAGES")
    if not folder or f"quay.io/calico/node:{VERSION}" not in image_archives.find([folder]):
        pytest.skip(f"no registry here serves Calico; set SLIPWAY_TEST_IMAGES to a folder with its {VERSION} images")
    return folder


@pytest.fixture
def source():
    if not (folder := os.environ.get("SLIPWAY_TEST_CALICO")):
        pytest.skip(f"no registry here serves Calico's charts; set SLIPWAY_TEST_CALICO to a checkout of {VERSION}")
    return pathlib.Path(folder)


def succeeds(function, *arguments):
    try:
        return function(*arguments)
    except SlipwayError:
        return None


@contextlib.contextmanager
def rehearsing(project):
    """calico-node needs the folder /sys/fs/bpf. Each machine gets an empty one after every boot, and no bpffs."""
    script, done = "[ -d /sys/fs/bpf ] || { mount -o remount,rw /sys && mkdir /sys/fs/bpf; }", threading.Event()

    def add_folders():
        while not done.wait(5):
            with contextlib.suppress(OSError, ValueError):  # Pulumi is writing its state
                for lab in rehearsal.workspace.labs:
                    for folder in lab.folder.glob("machines/*"):
                        succeeds(Machine(lab, folder.name).run, "sh", "-c", script)

    with Rehearsal(project) as rehearsal:
        (thread := threading.Thread(target=add_folders)).start()
        try:
            yield rehearsal
        finally:
            done.set()
            thread.join()


def extend(router, config):
    router.run(router._file("conf").read_text() + config, router.enter())


def add_core(lab, address, racks):
    """A router above the racks' own, which also sends them a default route and a foreign network."""
    core = Router(lab, address)
    core.start(Peer(address=address, asn=65100), False, print)
    config = f"protocol static {{ ipv4; route 0.0.0.0/0 blackhole; route {FOREIGN} blackhole; }}\n"
    for rack, asn in racks.items():
        config += f"protocol bgp {{ local {address} as 65100; neighbor {rack} as {asn}; connect delay time 1;"
        config += " ipv4 { import all; export all; }; }\n"
    extend(core, config)
    for router in (address, *racks):
        system.run(*Router(lab, router).enter(), "tee", "/proc/sys/net/ipv4/fib_multipath_hash_policy", stdin="1")


class Traffic:
    """A web server on one node behind a Service of each traffic policy, and a caller on another."""

    def __init__(self, rehearsal, namespace, server, caller, routers):
        self._rehearsal, self._namespace, self._kubectl = rehearsal, namespace, rehearsal.kubectl
        self._routers, self._server = routers, server
        self._clients = [rehearsal.client_behind(router, number) for number, router in enumerate(routers)]
        scripts = {"web": "echo hello >/tmp/index.html && exec httpd -f -h /tmp", "caller": "exec sleep 86400"}
        for (name, script), node in zip(scripts.items(), (server, caller), strict=True):
            self._create("v1", "Pod", name, smoke_test.pod_spec(script) | {"nodeName": node})
        for policy in ("Cluster", "Local"):
            spec = {"type": "LoadBalancer", "selector": {"app": "web"}, "ports": [{"port": 80}]}
            self._create("v1", "Service", policy.lower(), spec | {"externalTrafficPolicy": policy})

    def _create(self, version, kind, name, spec):
        body = {"apiVersion": version, "kind": kind, "metadata": {"name": name, "labels": {"app": name}}, "spec": spec}
        self._kubectl("create", "--validate=false", "--filename=-", stdin=json.dumps(body))

    def _address(self, service):
        query = "--output=jsonpath={.status.loadBalancer.ingress[0].ip}"
        return eventually(lambda: succeeds(self._kubectl, "get", "service", service, query), PATIENCE)

    def _pods_talk(self):
        address = self._kubectl("get", "pod", "web", "--output=jsonpath={.status.podIP}")
        script = f"timeout 4 wget -qO- http://{address} || echo blocked"
        return {"hello": True, "blocked": False}[self._kubectl("exec", "caller", "--", "sh", "-c", script).strip()]

    def _next_hops(self, address):
        """Those of the most specific route in the first router."""
        ask = [*Router(self._rehearsal.lab, self._routers[0]).enter(), "ip", "-json", "route", "get", "fibmatch"]
        (route,) = json.loads(succeeds(system.run, *ask, address) or "[{}]")
        return {hop.get("gateway") for hop in route.get("nexthops", [route])}

    def _sessions(self):
        """Each node's BGP sessions with their states."""
        pods = self._rehearsal.get("pods", f"--namespace={self._namespace}", "--selector=k8s-app=calico-node")
        found = {}
        for pod in pods["items"]:
            ask = ["exec", f"--namespace={self._namespace}", pod["metadata"]["name"], "--container=calico-node", "--"]
            rows = map(str.split, self._kubectl(*ask, "birdcl", "show", "protocols").splitlines())
            found[pod["spec"]["nodeName"]] = [row[5:6] for row in rows if row[1:2] == ["BGP"]]
        return found

    def assert_sessions(self, counts):
        wanted = {node: [["Established"]] * count for node, count in counts.items()}
        eventually(lambda: succeeds(self._sessions) == wanted, PATIENCE, 3)

    def assert_all_is_answered(self, announcers):
        lab = self._rehearsal.lab
        eventually(lambda: succeeds(self._pods_talk), PATIENCE, 2)
        for service, nodes in {"cluster": announcers, "local": [self._server]}.items():
            address, hops = self._address(service), {Machine(lab, node).address for node in nodes}
            eventually(lambda: self._next_hops(address) == hops, PATIENCE)  # noqa: B023
            for router, client in zip(self._routers, self._clients, strict=True):
                request = [*client, sys.executable, "-I", "-c", _REQUESTS, f"http://{address}"]
                eventually(lambda: int(system.run(*request, 1)), PATIENCE)  # noqa: B023
                answered = int(system.run(*request, 100))
                print(f"{time.strftime('%T')} {service} through {router}: {answered} of 100")
                assert answered == 100
        for node in announcers:
            assert FOREIGN not in (routes := Machine(lab, node).run("ip", "route"))
            assert "default" not in [line.split()[0] for line in routes.splitlines() if "proto bird" in line]

    def assert_a_policy_blocks(self):
        self._create("networking.k8s.io/v1", "NetworkPolicy", "deny", {"podSelector": {"matchLabels": {"app": "web"}}})
        eventually(lambda: not self._pods_talk(), 60)
        self._kubectl("delete", "networkpolicy", "deny")
        eventually(self._pods_talk, 60)


def cold_start(lab, nodes):
    """A machine that was powered off has lost its routes, unlike one that reboots."""
    machines = [Machine(lab, node) for node in nodes]
    for machine in machines:
        machine.power_off()
    for machine in machines:
        machine.boot()


def test_the_operators_calico_answers_every_connection_also_after_a_cold_start(project, images, source):
    with rehearsing(project) as rehearsal:
        rehearsal.load("calico.yaml")
        rehearsal.config["calico"] |= {
            "chart": str(source / "charts/tigera-operator"),
            "crds": {"chart": str(source / "charts/crd.projectcalico.org.v1")},
        }
        assert "the routed network" not in rehearsal.run("--images", images)
        racks = {peer["address"]: peer["asn"] for peer in rehearsal.config["bgp"]["peers"].values()}
        add_core(rehearsal.lab, "192.0.2.3", racks)
        traffic = Traffic(rehearsal, "calico-system", "worker-a1", "worker-b1", ["192.0.2.3", *racks])
        sessions, workers = {"cp-1": 2, "worker-a1": 3, "worker-b1": 3}, ["worker-a1", "worker-b1"]

        traffic.assert_sessions(sessions)
        traffic.assert_all_is_answered(workers)
        assert all(FOREIGN in Router(rehearsal.lab, rack).ask("show route") for rack in racks)
        traffic.assert_a_policy_blocks()

        cold_start(rehearsal.lab, sessions)
        traffic.assert_sessions(sessions)
        traffic.assert_all_is_answered(workers)
        assert rehearsal.run("--images", images, "--preview").changes == set()


def test_the_loopback_mode_answers_every_connection_also_after_a_cold_start(project, images, source, tmp_path):
    """Calico comes from its manifest. Without encapsulation, pods depend on the sessions between the nodes."""
    config = yamlio.load((ROOT / "examples/calico-loopback.yaml").read_text())["config"]
    stack = Project(tmp_path / "add-ons")
    stack.config = {name.removeprefix("slipway:"): section for name, section in config.items()}
    stack.env["PATH"] = os.pathsep.join([str(plugins.kubernetes_plugin()), stack.env["PATH"]])
    template = source / "confd/etc/calico/confd/templates/bird.cfg.template"
    stack.config["calico"] |= {"version": VERSION, "birdTemplate": str(template)}
    stack.config["loadBalancer"]["metallb"] = {
        "chart": str(metallb.CHART),
        "values": {"labImages": metallb.image_names()},
    }
    metallb.publish_images(print)
    peers = stack.config["bgp"]["peers"]
    peers["gateway-1"]["address"] = "10.80.0.1"  # the lab has one /24, and no /31 for each node
    gateways, workers = {peer["address"]: peer["asn"] for peer in peers.values()}, ["worker-1", "worker-2"]

    with rehearsing(project) as rehearsal:
        rehearsal.config = {
            "cluster": {"version": "1.34.3", "network": "none", "podCidr": stack.config["kubeconfig"]["podCidr"]},
            "nodes": {
                "cp-1": {"role": "control-plane", "address": "10.80.0.11"},
                "worker-1": {"address": "10.80.0.21"},
                "worker-2": {"address": "10.80.0.22"},
            },
        }
        rehearsal.run("--images", images)
        lab, manifest = rehearsal.lab, yamlio.load_all((source / "manifests/calico.yaml").read_text())
        (calico_node,) = (each for each in manifest if each and each["kind"] == "DaemonSet")
        for variable in calico_node["spec"]["template"]["spec"]["containers"][0]["env"]:
            variable |= {"value": "Never"} if variable["name"] == "CALICO_IPV4POOL_IPIP" else {}
        items = {"apiVersion": "v1", "kind": "List", "items": list(filter(None, manifest))}
        rehearsal.kubectl("create", "--validate=false", "--filename=-", stdin=json.dumps(items))
        for address, asn in gateways.items():
            Router(lab, address).start(Peer(address=address, asn=asn), False, print)
        add_core(lab, "10.80.0.3", gateways)
        stack.config["kubeconfig"]["file"] = str(rehearsal.workspace.kubeconfig)
        stack.up()
        traffic = Traffic(rehearsal, "kube-system", "worker-1", "worker-2", ["10.80.0.3"])
        sessions = {"cp-1": 3, "worker-1": 4, "worker-2": 4}

        traffic.assert_sessions(sessions)
        traffic.assert_all_is_answered(workers)
        traffic.assert_a_policy_blocks()

        # As at a multihop site of Metal, the default route does not lead to this router.
        far = Router(lab, "10.80.0.2")
        system.run(*far.enter(), "ip", "address", "add", "198.51.100.1/32", "dev", "lo")
        session = "local 198.51.100.1 as 65530; neighbor 10.80.0.22 as 65002; passive;"
        extend(far, f"protocol bgp {{ {session} ipv4 {{ import all; export none; }}; }}\n")
        peers["gateway-2"] |= {"address": "198.51.100.1", "multihop": True}
        stack.config["calico"]["bgp"]["peers"] = {"gateway-2": {"reachableBy": "10.80.0.2", "sourceAddress": "None"}}
        for worker, asn in zip(workers, (65001, 65002), strict=True):
            stack.config["nodes"][worker] = {"asn": asn}
        stack.up()
        stack.assert_settled()

        cold_start(lab, sessions)
        started = time.monotonic()
        traffic.assert_sessions(sessions)
        print(f"All sessions were up {time.monotonic() - started:.0f} s after the boot.")
        assert time.monotonic() - started < 240, "BIRD has waited for the end of its graceful restart"
        traffic.assert_all_is_answered(workers)
