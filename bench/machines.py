"""Blank lab machines behind a load balancer, and the two ways to make a cluster of them."""

import contextlib
import json
import os
import pathlib
import subprocess
import tempfile
from collections.abc import Iterator, Sequence

from slipway.host.files import kubelet_approver
from slipway.settings.cluster import Cluster, audit_policy
from slipway.settings.lab.facts import ETCD_TAG
from slipway.settings.lab.required_settings import settings_for_lab_machines
from tests.support.project import Project
from tests.support.servers import Servers, own_servers

NAMES = ("cp-1", "cp-2", "cp-3", "worker-1", "worker-2", "worker-3")
_SCRIPT = pathlib.Path(__file__).parent / "scripts/by-hand.sh"


class Site:
    def __init__(self, servers: Servers, names: Sequence[str], folder: pathlib.Path) -> None:
        self.servers, self.folder = servers, folder
        servers.add(*names)
        self.endpoint = f"{servers.lab.gateway}:6443"
        servers.lab.balance("endpoint", [f"{servers[name].address}:6443" for name in NAMES[:3]], self.endpoint)
        self.ports = {name: servers[name].publish_ssh() for name in names}
        (folder / "known_hosts").write_text("".join(f"{name} {servers[name].host_key}\n" for name in names))
        hosts = "".join(f"Host {name}\n Port {port}\n HostKeyAlias {name}\n" for name, port in self.ports.items())
        (folder / "ssh").write_text(
            f"{hosts}Host *\n HostName 127.0.0.1\n User root\n BatchMode yes\n IdentityFile {servers.lab.key_file}\n"
            f" UserKnownHostsFile {folder}/known_hosts\n ControlMaster auto\n ControlPath {folder}/%n\n"
            " ControlPersist 20\n"
        )

    def by_hand(self, way: str, version: str, names: Sequence[str] = NAMES) -> None:
        """`way` is a function of scripts/by-hand.sh."""
        program, unit = kubelet_approver.service(Cluster(version=version)).files
        objects = {each["kind"] + each["metadata"]["name"]: each for each in kubelet_approver.OBJECTS}
        addresses = {"data": {name: self.servers[name].address for name in names}}
        listed = objects.pop(f"ConfigMap{kubelet_approver.FIXED_NODES}") | addresses
        items = [listed] if way == "add" else [listed, *objects.values()]
        settings = {
            "SSH_CONFIG": str(self.folder / "ssh"),
            "MIRROR": f"http://{self.servers.lab.gateway}",
            "ENDPOINT": self.endpoint,
            "ETCD_TAG": ETCD_TAG,
            "VERSION": version,
            "AUDIT_POLICY": json.dumps(audit_policy.DEFAULT),
            "APPROVER": program.content,
            "APPROVER_UNIT": unit.content,
            "OBJECTS": json.dumps({"apiVersion": "v1", "kind": "List", "items": items}),
        }
        command = ["bash", str(_SCRIPT), way, *names]
        with (self.folder / "by-hand.log").open("w+") as log:
            if subprocess.run(command, env=os.environ | settings, stdout=log, stderr=log).returncode:
                log.seek(0)
                raise RuntimeError(f"by-hand.sh {way} failed:\n{log.read()[-3000:]}")

    def stack(self, version: str) -> Project:
        """As users have it: with the kubelet's own syncFrequency, and with Pulumi's `pip list` before each run."""
        project = Project(self.folder / "project")
        (project.folder / "pip.py").unlink()
        own = Cluster.model_validate({"version": version, "endpoint": self.endpoint})
        cluster = settings_for_lab_machines(own, self.servers.lab.gateway).model_dump(exclude_defaults=True)
        del cluster["kubelet"]["config"]["syncFrequency"]
        project.config = {
            "cluster": cluster,
            "ssh": {"user": "root", "privateKey": project.secret(self.servers.lab.key_file.read_text())},
            "nodes": {name: self.node(name) for name in NAMES},
        }
        return project

    def node(self, name: str) -> dict[str, object]:
        reach = {"address": "127.0.0.1", "ssh": {"port": self.ports[name]}}
        return self.servers.node(name, privateAddress=self.servers[name].address, **reach)

    def cpu(self) -> dict[str, float]:
        """The seconds of CPU that the hosts have used so far. Each part includes those after it."""
        machines = [self.servers.lab.unit(f"machine.{name}").cgroup for name in self.ports]
        logins = [machine / "boot/payload/system.slice/ssh.service" for machine in machines]
        return {"the hosts": sum(map(_used_by, machines)), "commands over SSH": sum(map(_used_by, logins))}


def _used_by(cgroup: pathlib.Path) -> float:
    return int((cgroup / "cpu.stat").read_text().split()[1]) / 1e6


@contextlib.contextmanager
def site(parent: pathlib.Path, versions: Sequence[str], names: Sequence[str] = NAMES) -> Iterator[Site]:
    with own_servers(*versions) as servers:
        yield Site(servers, names, pathlib.Path(tempfile.mkdtemp(dir=parent)))
