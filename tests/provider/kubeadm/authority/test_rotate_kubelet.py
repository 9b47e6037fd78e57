"""The script for a kubelet, in a real bash with a fake kubelet and a fake openssl."""

from slipway.host.remote import BEGIN
from tests.support import bash_host


def test_a_second_run_still_waits_for_the_serving_certificate_that_the_first_removed(tmp_path):
    host = bash_host.Host(tmp_path)
    host.program("openssl", 'grep -qs new "${@: -1}"')
    host.program("kubectl", 'echo "$(date +%N) True"')
    host.write("etc/kubernetes/kubelet.conf", "kind: Config\n")
    host.write("etc/kubernetes/pki/ca.crt", "new")
    host.write("var/lib/kubelet/config.yaml", "serverTLSBootstrap: true\n")
    host.write("var/lib/kubelet/pki/kubelet-client-current.pem", "new")
    serving = host.write("var/lib/kubelet/pki/kubelet-server-current.pem", "old")

    def renew(ok):
        values = {"step": "renew", "node_name": "n", "authority": ""}
        return host.run("rotate-kubelet", values, ok, arguments=[BEGIN.strip(), "", "1"])

    for _ in range(2):
        assert "got no serving certificate" in renew(ok=False)
        assert not serving.exists()
    serving.write_text("new")
    renew(ok=True)
    assert serving.exists()
