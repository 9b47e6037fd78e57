"""A lab with one cluster on gated machines: bringing it to where an operation begins, and judging it afterwards."""

import base64
import contextlib
import itertools
import json
import secrets
from concurrent.futures import ThreadPoolExecutor

from slipway.errors import SlipwayError
from slipway.lab.core.machine import Machine
from tests.support.faults.steps import Gates
from tests.support.kube import Kube
from tests.support.project import Project
from tests.support.servers import etcdctl, leftovers


class Site:
    def __init__(self, servers, folder):
        self.servers, self.lab, self.gates = servers, servers.lab, Gates(servers.lab)
        self._folder, self._numbers = folder, itertools.count(1)
        self.machines, self.project, self.is_sound, self._word = {}, None, False, None

    @property
    def nodes(self):
        return self.project.config["nodes"]

    @property
    def version(self):
        return self.project.config["cluster"]["version"]

    def clear(self, version):
        """A new stack, with no machine yet."""
        self.lose(*self.machines)
        self.project, self._word = Project(self._folder / f"stack-{next(self._numbers)}"), None
        self.project.config = self.servers.stack(self.project, version, [])

    def lose(self, *names):
        for name in names:
            self.machines.pop(name).destroy()

    def want(self, *names):
        """Edits the stack's file. A name that has no machine gets a blank one."""
        blank = [name for name in names if name not in self.machines]
        for name in blank:
            self.machines[name] = Machine.create(self.lab, f"{name}-m{next(self._numbers)}", print)
            self.gates.fit(self.machines[name])
        with ThreadPoolExecutor() as threads:
            list(threads.map(Machine.boot, map(self.machines.get, blank)))
        self.project.config["nodes"] = {name: self.servers.node(self.machines[name].name) for name in names}

    def arrange(self, version, *names):
        """Without faults. It starts from the cluster that is there, if that has no more nodes than are wanted."""
        if not (self.is_sound and self.version == version and set(self.nodes) <= set(names)):
            self.clear(version)
        if set(self.nodes) != set(names):
            self.want(*names)
            self.project.up()
        self.offer_secret()
        assert self._word

    def offer_secret(self):
        """Writes the Secret as soon as the stack has a cluster that takes it."""
        if self._word or not self.project.resources("index:Cluster"):
            return
        word = secrets.token_hex(8)
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "saved"}, "stringData": {"word": word}}
        kubectl = ["kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", "--request-timeout=5s"]
        with contextlib.suppress(SlipwayError):
            self.machines["cp-1"].run(*kubectl, "apply", "--server-side", "--filename=-", stdin=json.dumps(secret))
            self._word = word

    def judge(self):
        project, version = self.project, f"v{self.version}"
        # A machine that has just rebooted may still be starting its pods.
        project.slipway("status", "--wait", "--timeout", "2m")
        kube = Kube(project)
        found = {
            name: (node["status"]["nodeInfo"]["kubeletVersion"], node["spec"].get("unschedulable", False))
            for name, node in kube.nodes().items()
        }
        assert found == dict.fromkeys(self.nodes, (version, False))
        control_planes = sorted(name for name in self.nodes if name.startswith("cp-"))
        members = json.loads(etcdctl(self.machines["cp-1"], "member", "list", "--write-out=json"))["members"]
        assert sorted(each.get("name", "") for each in members if not each.get("isLearner")) == control_planes
        assert len(members) == len(control_planes)
        images = kube("get", "pods,daemonsets", "--namespace=kube-system", "--output=jsonpath={..spec..image}").split()
        assert {image.rpartition(":")[2] for image in images if "/kube-" in image} <= {version}
        if self._word:
            assert base64.b64decode(kube.get("secret", "saved")["data"]["word"]).decode() == self._word
        for name in self.machines.keys() - self.nodes.keys():
            assert not leftovers(self.machines[name])
            self.lose(name)
        kube.prove()
        project.assert_settled()
        project.refresh("--clear-pending-creates")
        project.assert_settled()
