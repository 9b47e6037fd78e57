"""The scripts that harden a host, in a real bash with fake programs."""

import pytest

from tests.support.bash_host import Host

CONFIG = "var/lib/kubelet/config.yaml"


@pytest.fixture
def host(tmp_path):
    host = Host(tmp_path)
    host.write(CONFIG, "maxPods: 9\nserverTLSBootstrap: false\n")
    host.write("etc/systemd/system/kubelet.service")
    for name in ("sleep", "groupadd", "useradd"):
        host.program(name, "")
    return host


def test_an_autoscaled_kubelet_is_switched_and_its_files_are_closed(host):
    host.program("systemctl", "[[ $1 != show ]] || echo 7")
    host.run("harden-kubelet", {})
    assert (host / CONFIG).read_text() == "maxPods: 9\nserverTLSBootstrap: true\n"
    assert {(host / path).stat().st_mode & 0o777 for path in (CONFIG, "etc/systemd/system/kubelet.service")} == {0o600}


def test_an_autoscaled_kubelet_that_crashes_is_rolled_back(host):
    host.program("systemctl", "[[ $1 != show ]] || wc -l <calls")
    assert "was rolled back" in host.run("harden-kubelet", {}, ok=False)
    assert (host / CONFIG).read_text() == "maxPods: 9\nserverTLSBootstrap: false\n"
    assert host.calls("systemctl")[-1] == "systemctl restart kubelet"


def test_an_etcd_without_the_rights_of_root_keeps_its_folder(host):
    host.write("etc/kubernetes/manifests/etcd.yaml", "    securityContext:\n      capabilities:\n        drop: [ALL]\n")
    host.run("own-etcd-folder", {})
    assert not (host / "calls").exists()
