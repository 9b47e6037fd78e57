"""Plain SSH hosts from the lab, standing for a team's own servers behind a bastion."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

from slipway.components.machines.lab import settings_for_lab_machines
from slipway.lab.core import debian, images
from slipway.lab.core.machine import Machine
from slipway.lab.core.network import Lab
from slipway.settings.cluster import Cluster
from slipway.settings.lab import LabMachine

VIRTUAL_IP = "10.250.0.5"


class Servers:
    def __init__(self, lab, versions):
        self.lab = lab
        artifacts = debian.artifacts(print)
        lab.start_mirror(artifacts, *(images.release(version, artifacts, print) for version in versions))
        self.add("bastion")
        self.bastion_port = self["bastion"].publish_ssh()

    def __getitem__(self, name):
        return Machine(self.lab, name)

    def add(self, *names, **options):
        """`options` are those of `lab.machines`, as in `add("cp-1", debian=12, firewall="ufw")`."""
        machines = [Machine.create(self.lab, name, print, options=LabMachine(**options)) for name in names]
        with ThreadPoolExecutor() as threads:
            list(threads.map(Machine.boot, machines))

    def node(self, name, **settings):
        role = "control-plane" if name.startswith("cp-") else "worker"
        return {"role": role, "address": self[name].address, **settings}

    def stack(self, project, version, names, **cluster):
        """The addresses exist only behind the bastion, which is the one thing on our loopback besides the API."""
        api = self.lab.publish("api", [f"{VIRTUAL_IP}:6443"])
        own = {"version": version, "virtualIp": VIRTUAL_IP, "externalEndpoint": f"127.0.0.1:{api}", "network": "routed"}
        own["protect"] = False
        settings = settings_for_lab_machines(Cluster.model_validate(own | cluster), self.lab.gateway)
        return {
            "cluster": settings.model_dump(exclude_defaults=True),
            "ssh": {
                "user": "ops",
                "privateKey": project.secret(self.lab.key_file.read_text()),
                "bastion": f"127.0.0.1:{self.bastion_port}",
            },
            "nodes": {name: self.node(name) for name in names},
        }

    def holder_of_virtual_ip(self, names):
        holders = [name for name in names if f"{VIRTUAL_IP}/" in self[name].run("ip", "address")]
        assert len(holders) == 1, holders
        return holders[0]


@contextlib.contextmanager
def own_servers(*versions):
    lab = Lab.create("10.250.0.0/24", print)
    try:
        yield Servers(lab, versions)
    finally:
        lab.destroy()


@contextlib.contextmanager
def one_server(**options):
    """A booted machine with the `options` of `lab.machines`, in a lab of its own that has no Kubernetes."""
    lab = Lab.create("10.250.0.0/24", print)
    try:
        lab.start_mirror()
        machine = Machine.create(lab, "host", print, options=LabMachine(**options))
        machine.boot()
        yield machine
    finally:
        lab.destroy()


def etcdctl(machine, *arguments):
    pki = "/etc/kubernetes/pki/etcd"
    identity = [f"--cacert={pki}/ca.crt", f"--cert={pki}/peer.crt", f"--key={pki}/peer.key"]
    return machine.run("etcdctl", "--endpoints=https://127.0.0.1:2379", *identity, *arguments)


def etcd_members(machine):
    return sorted(each["name"] for each in json.loads(etcdctl(machine, "member", "list", "-w", "json"))["members"])


def started(machine, unit="kubelet"):
    """Differs after every start of the unit."""
    return machine.run("systemctl", "show", "--property=InvocationID", "--value", unit)


def leftovers(machine):
    script = """
        find /etc/kubernetes /var/lib/etcd /var/lib/kubelet /etc/cni/net.d /opt/slipway /var/lib/slipway -type f
        ps -eo comm | grep -E '^(kube|etcd|bird|keepalived|haproxy|containerd-shim)'
        iptables-save | grep -E 'KUBE|slipway'; ip -o link | grep cni0; ip route show proto bird; true
    """
    return machine.run("sh", "-c", script).split()
