"""What a hardened lab cluster must show, whether it is new, was hardened later, or has been restored."""

import json

from tests.hardening.csrs import encoded, pem
from tests.support.project import eventually

SERVING = "/var/lib/kubelet/pki/kubelet-server-current.pem"


def check_host(machine, *, control_plane):
    modes = dict.fromkeys(["/etc/systemd/system/kubelet.service", "/var/lib/kubelet/config.yaml"], "600 root:root")
    modes |= {"/var/lib/etcd": "700 etcd:etcd"} if control_plane else {}
    assert machine.run("stat", "--format=%a %U:%G", *modes).splitlines() == list(modes.values())
    assert "OK" in machine.run("openssl", "verify", "-CAfile", "/etc/kubernetes/pki/ca.crt", SERVING)
    if control_plane:
        running = machine.run("sh", "-c", "cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' '\\n' | grep '^--'")
        assert running.count("--profiling=false") == 3
        assert "--kubelet-certificate-authority=/etc/kubernetes/pki/ca.crt" in running
        approver = machine.run("systemctl", "show", "--property=MainPID", "--value", "slipway-approve-kubelets")
        assert machine.run("stat", "--format=%u", f"/proc/{approver.strip()}") != "0\n"


def check_logs(kube):
    pods = kube.get("pods", "--namespace=kube-system", "--selector=k8s-app=kube-proxy")["items"]
    assert {pod["spec"]["nodeName"] for pod in pods} == set(kube.nodes())
    for pod in pods:
        assert kube("logs", "--namespace=kube-system", "--tail=1", pod["metadata"]["name"])


def check_audit_log(kube, server):
    kube("create", "secret", "generic", "audited", "--from-literal=word=not-for-the-log")
    lines = server.run("grep", '"name":"audited"', "/var/log/kubernetes/audit/audit.log").splitlines()
    assert {(entry["level"], "requestObject" in entry) for entry in map(json.loads, lines)} == {("Metadata", False)}


def check_refusal(kube, server, node, address):
    """The node asks for an address that is not its own."""
    spec = {"signerName": "kubernetes.io/kubelet-serving", "usages": ["digital signature", "server auth"]}
    header = {"apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest"}
    request = {
        **header,
        "metadata": {"name": "not-mine"},
        "spec": spec | {"request": encoded(pem(node, node, address))},
    }
    caller = (f"--as=system:node:{node}", "--as-group=system:nodes")
    kube("create", *caller, "--validate=false", "--filename=-", stdin=json.dumps(request))
    eventually(lambda: "Not approving not-mine" in server.run("journalctl", "--unit=slipway-approve-kubelets"))
    assert kube.get("csr", "not-mine")["status"] == {}
    kube("delete", "csr", "not-mine")


def check_renewal(kube, server, node):
    """For a while, the cluster signs certificates that are due for renewal within a minute or two."""

    def serial():
        return node.run("sh", "-c", f"openssl x509 -noout -serial -in {SERVING} 2>/dev/null || true")

    def signs_briefly():
        return "signing-duration" in server.run(
            "sh", "-c", "cat /proc/$(pidof kube-controller-manager)/cmdline || true"
        )

    manifest, flag = "/etc/kubernetes/manifests/kube-controller-manager.yaml", "--cluster-signing-duration=150s"
    server.run("cp", "-a", manifest, "/root/manifest")
    server.run("sh", "-c", f"sed '/^    - kube-controller-manager$/a\\    - {flag}' /root/manifest >{manifest}")
    eventually(signs_briefly)
    node.run("sh", "-c", "rm /var/lib/kubelet/pki/kubelet-server-* && systemctl restart kubelet")
    first = eventually(serial)
    server.run("sh", "-c", f"cat /root/manifest >{manifest}")
    eventually(lambda: serial() != first, 240)
    check_logs(kube)
