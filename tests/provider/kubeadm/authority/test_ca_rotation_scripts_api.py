"""A control plane's steps in a real bash, with the real kubeadm and openssl. Its containers and systemd are fakes."""

import base64
import subprocess

import pytest

from slipway import yamlio
from slipway.host.files import kubeadm_config
from slipway.lab.core import conda
from slipway.provider.kubeadm.authority.keys import Keys
from slipway.provider.kubeadm.backup import archive_contents
from slipway.settings.cluster import Cluster
from slipway.settings.versions import LAB_VERSION
from tests.support.bash_host import Host

PKI = "etc/kubernetes/pki"
SIGNED_BY = {
    "ca.crt": ["apiserver.crt", "apiserver-kubelet-client.crt"],
    "front-proxy-ca.crt": ["front-proxy-client.crt"],
    "etcd/ca.crt": ["apiserver-etcd-client.crt", "etcd/server.crt", "etcd/peer.crt", "etcd/healthcheck-client.crt"],
}
FAKE_CTR = """case $3$4 in
  containerslist) echo one ;;
  taskslist) [[ ! -e running ]] || echo "one 1 RUNNING" ;;
  taskskill) rm -f running ;;
esac"""


class ControlPlane(Host):
    def __init__(self, root):
        super().__init__(root)
        patches = {"clusterConfiguration": {"encryptionAlgorithm": "ECDSA-P256"}}
        settings = Cluster.model_validate({"version": LAB_VERSION, "kubeadmPatches": patches})
        config = kubeadm_config.Configuration(settings, "192.0.2.1:6443", None, "cp-1", "192.0.2.11")
        self.config = kubeadm_config.as_file(*config.init()[:2])
        kubeadm = conda.programs(LAB_VERSION, "kubernetes-server") / "kubeadm"
        self.write("kubeadm.yaml", self.config)
        for phase in ("certs all", "kubeconfig all", "control-plane all"):
            command = [kubeadm, "init", "phase", *phase.split(), "--rootfs", root, "--config", "/kubeadm.yaml"]
            subprocess.run(command, check=True, capture_output=True)
        self.program("kubeadm", f'exec {kubeadm} "$@"')
        self.program("ctr", FAKE_CTR)
        self.program("systemctl", "[[ $1 != start ]] || touch running")
        self.old = self.files()
        self.new = Keys.generate(2, self.old)

    def files(self):
        return {str(path.relative_to(self / PKI)): path.read_text() for path in (self / PKI).rglob("*.*")}

    def take(self, step):
        """Twice, as after an interruption."""
        files = self.new.files
        for _ in range(2):
            values = {"step": step, "config": self.config, "names": list(files), "contents": list(files.values())}
            self.run("rotate-control-plane", values)
        archive_contents.check_key_pairs({f"pki/{name}": text.encode() for name, text in self.files().items()})
        assert {path.stat().st_mode & 0o777 for path in (self / PKI).rglob("*.key")} == {0o600}
        return self.files()

    def verifies(self, authority, chain):
        trusted, sent = self.write("trusted.crt", authority), self.write("sent.crt", chain)
        command = ["openssl", "verify", "-x509_strict", "-CAfile", trusted, "-untrusted", sent, sent]
        return not subprocess.run(command, capture_output=True).returncode

    def in_kubeconfig(self, name):
        config = yamlio.load((self / f"etc/kubernetes/{name}.conf").read_text())
        parts = (
            config["clusters"][0]["cluster"]["certificate-authority-data"],
            config["users"][0]["user"]["client-certificate-data"],
        )
        return [base64.b64decode(part).decode() for part in parts]


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    return ControlPlane(tmp_path_factory.mktemp("host"))


def test_first_it_trusts_both_and_still_signs_with_the_old(host):
    now = host.take("trust")
    for name in (*SIGNED_BY, "sa.pub"):
        assert now[name] == host.old[name] + host.new.files[name]
    assert now["ca-signer.crt"] == host.old["ca.crt"]
    assert all(now[name] == text for name, text in host.old.items() if name.endswith(".key"))
    assert "/pki/ca-signer.crt\n" in (host / "etc/kubernetes/manifests/kube-controller-manager.yaml").read_text()
    assert {host.in_kubeconfig(name)[0] for name in ("admin", "kubelet", "scheduler")} == {now["ca.crt"]}
    assert Keys.parse(host.run("read-next-keys", {})) == host.new


def test_then_it_issues_anew_and_old_clients_still_accept_it(host):
    assert host.take("sign")["sa.key"] == host.new.files["sa.key"]
    now = host.take("issue")
    for name, signed in SIGNED_BY.items():
        assert now[name] == host.new.files[name] + host.old[name]
        assert all(host.verifies(host.new.files[name], now[each]) for each in signed)
    assert not [name for name, text in now.items() if name.endswith(".key") and text == host.old[name]]
    assert host.verifies(host.old["ca.crt"], now["apiserver.crt"])
    assert now["ca-signer.crt"] == host.new.authority
    for name in ("admin", "super-admin", "controller-manager", "scheduler"):
        trusted, certificate = host.in_kubeconfig(name)
        assert trusted == now["ca.crt"]
        assert host.verifies(host.new.authority, certificate)


def test_in_the_end_nothing_leads_to_the_old(host):
    now = host.take("drop")
    assert all(now[name] == host.new.files[name] for name in (*SIGNED_BY, "sa.pub"))
    assert host.verifies(host.new.authority, now["apiserver.crt"])
    assert not host.verifies(host.old["ca.crt"], now["apiserver.crt"])
    assert {host.in_kubeconfig(name)[0] for name in ("admin", "kubelet", "scheduler")} == {host.new.authority}
    host.run("forget-next-keys", {})
    assert not host.run("read-next-keys", {})
    log = (host / "var/log/slipway.log").read_text() + (host / "calls").read_text()
    assert not [key for key in host.new.private if key.splitlines()[1] in log]


def test_a_worker_that_missed_it_gets_the_new_ca_and_loses_its_certificates(host):
    host.write(f"{PKI}/ca.crt", host.old["ca.crt"])
    for kind in ("client", "server"):
        host.write(f"var/lib/kubelet/pki/kubelet-{kind}-current.pem")
    host.run("replace-authority", {"authority": host.old["etcd/ca.crt"]})
    assert host.files()["ca.crt"] == host.in_kubeconfig("kubelet")[0] == host.old["etcd/ca.crt"]
    assert not list((host / "var/lib/kubelet/pki").iterdir())
