"""A real etcd, API server and controller manager on loopback. kwok can stand in for kubelets: no container runs."""

import ipaddress
import json
import os
import pathlib
import secrets
import socket
import subprocess
import time
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from slipway.lab.core import conda, debian, plugins
from slipway.settings.versions import LAB_VERSION
from tests.tools import programs

POD_CIDR, SERVICE_CIDR = "10.244.0.0/16", "10.96.0.0/16"
HOLD = "slipway.test/hold"
"""kwok leaves a node or a pod with this annotation as it is, so it does not become Ready."""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(check, seconds=60):
    """The first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.3)
    return result


class ApiServer:
    """Use it in a `with`. `attach(project)` points a Project at it."""

    def __init__(self, folder, *, kwok=False, flags=None):
        self._flags = [f"--{name}={value}" for name, value in (flags or {}).items()]
        self.folder, self._kwok, self._processes = pathlib.Path(folder), kwok, []
        self.folder.mkdir(parents=True, exist_ok=True)
        self.kubeconfig = self.folder / "kubeconfig"
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self._programs = conda.kubernetes(LAB_VERSION)

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        while self._processes:
            process = self._processes.pop()
            process.kill()
            process.wait()

    def spawn(self, name, *command, env=None):
        """A program that ends with this server. It writes to `<name>.log` in the folder."""
        with (self.folder / f"{name}.log").open("a") as log:
            environment = {**os.environ, "KUBECONFIG": str(self.kubeconfig), "HOME": str(self.folder), **(env or {})}
            process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=environment)
        self._processes.append(process)
        return process

    def attach(self, project, **section):
        """Gives the project the real kubernetes plugin, and this cluster as its `kubeconfig` section."""
        project.env["PATH"] = os.pathsep.join([str(plugins.kubernetes_plugin()), project.env["PATH"]])
        networks = {"podCidr": POD_CIDR, "serviceCidr": SERVICE_CIDR}
        project.config["kubeconfig"] = {"file": str(self.kubeconfig), **networks, **section}
        return project

    def kubectl(self, *arguments, stdin="", ok=True):
        """Its output. With `ok=False` a failure gives None."""
        command = [self._programs / "kubectl", f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder}/cache"]
        done = subprocess.run(list(map(str, [*command, *arguments])), input=stdin, text=True, capture_output=True)
        assert not (ok and done.returncode), done.stderr
        return None if done.returncode else done.stdout

    def get(self, kind, name=None, namespace=None):
        """The named object or None; without a name, the list of all."""
        scope = [f"--namespace={namespace}"] if namespace else [] if name else ["--all-namespaces"]
        if name is None:
            return json.loads(self.kubectl("get", kind, *scope, "--output=json"))["items"]
        return json.loads(self.kubectl("get", kind, name, *scope, "--ignore-not-found", "--output=json") or "null")

    def apply(self, *objects):
        listed = {"apiVersion": "v1", "kind": "List", "items": objects}
        self.kubectl("apply", "--server-side", "--filename=-", stdin=json.dumps(listed))

    def add_crds(self, *paths):
        self.kubectl("apply", "--server-side", *(f"--filename={path}" for path in paths))
        eventually(lambda: self.kubectl("wait", "--for=condition=Established", "crd", "--all", ok=False))

    def add_node(self, name, address="192.0.2.10", labels=None, *, control_plane=False, hold=False):
        own = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}
        own |= {"node-role.kubernetes.io/control-plane": ""} if control_plane else {}
        metadata = {"name": name, "labels": own | (labels or {}), "annotations": {HOLD: "true"} if hold else {}}
        room = {"cpu": "32", "memory": "256Gi", "pods": "110", "ephemeral-storage": "1Ti"}
        status = {"addresses": [{"type": "InternalIP", "address": address}], "capacity": room, "allocatable": room}
        node = {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status}
        self.kubectl("create", "--validate=false", "--filename=-", stdin=json.dumps(node))

    def renew_kubeconfig(self):
        """Writes the kubeconfig with a new client certificate."""
        self._issue(name := f"admin-{secrets.token_hex(4)}", group="system:masters")
        cluster = {"server": self.url, "certificate-authority": "ca.crt"}
        document = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"client-certificate": f"{name}.crt", "client-key": f"{name}.key"}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.kubeconfig.write_text(json.dumps(document))

    def _issue(self, name, group="test"):
        key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
        subject = x509.Name.from_rfc4514_string(f"CN={name},O={group}")
        if name == "ca":
            self._authority = subject, key
        issuer, signer = self._authority
        builder = x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), now - timedelta(hours=1), now + timedelta(1)
        ).add_extension(x509.BasicConstraints(name == "ca", None), critical=True)
        if name == "server":
            loopback = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
            builder = builder.add_extension(x509.SubjectAlternativeName([loopback]), critical=False)
        pem = serialization.Encoding.PEM
        (self.folder / f"{name}.crt").write_bytes(builder.sign(signer, hashes.SHA256()).public_bytes(pem))
        private = key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
        (self.folder / f"{name}.key").write_bytes(private)

    def _start(self):
        folder = self.folder
        for name in ("ca", "server", "accounts"):
            self._issue(name)
        self.renew_kubeconfig()
        store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.spawn(
            "etcd",
            debian.artifacts(print) / "etcd/usr/bin/etcd",
            f"--data-dir={folder}/etcd",
            f"--listen-client-urls={store}",
            f"--advertise-client-urls={store}",
            f"--listen-peer-urls={peer}",
            "--unsafe-no-fsync",
        )
        server = self.spawn(
            "apiserver",
            self._programs / "kube-apiserver",
            f"--etcd-servers={store}",
            "--bind-address=127.0.0.1",
            f"--secure-port={self.port}",
            # It must advertise an address outside loopback. Without a reconciler nothing is told of it.
            "--advertise-address=192.0.2.1",
            "--endpoint-reconciler-type=none",
            # A webhook's Service then fails for want of endpoints, and its cluster address is never dialled.
            "--enable-aggregator-routing",
            f"--tls-cert-file={folder}/server.crt",
            f"--tls-private-key-file={folder}/server.key",
            f"--client-ca-file={folder}/ca.crt",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            f"--service-cluster-ip-range={SERVICE_CIDR}",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={folder}/accounts.crt",
            f"--service-account-signing-key-file={folder}/accounts.key",
            *self._flags,
        )
        eventually(lambda: server.poll() is not None or self.kubectl("get", "--raw=/readyz", ok=False), 180)
        assert server.poll() is None, (folder / "apiserver.log").read_text()[-2000:]
        shared = (f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0")
        self.spawn(
            "controller-manager",
            self._programs / "kube-controller-manager",
            *shared,
            # Without kubelets it would mark every node as lost.
            "--controllers=*" + ("" if self._kwok else ",-node-lifecycle-controller"),
            f"--root-ca-file={folder}/ca.crt",
            "--allocate-node-cidrs",
            f"--cluster-cidr={POD_CIDR}",
            "--kube-api-qps=200",
        )
        if self._kwok:
            self.spawn("scheduler", self._programs / "kube-scheduler", *shared)
            self.spawn(
                "kwok",
                programs.kwok(),
                f"--kubeconfig={self.kubeconfig}",
                f"--config={pathlib.Path(__file__).with_name('kwok.yaml')}",
                "--manage-all-nodes",
                "--node-lease-duration-seconds=40",
            )
        eventually(lambda: self.get("serviceaccount", "default", "kube-system"), 120)
