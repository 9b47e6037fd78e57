"""The approver's own script, with its own credential and roles, on a real API server on loopback."""

import itertools
import json
import shutil
import subprocess

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from slipway.host.files import kubelet_approver
from slipway.host.files.kubelet_approver import FIXED_NODES, REPORTED_NAMES, USER
from slipway.lab.core import conda
from slipway.settings.cluster import Cluster
from slipway.settings.versions import LAB_VERSION
from tests.hardening.csrs import encoded, pem
from tests.support import bash_host
from tests.support.apiserver import ApiServer, eventually

SETTINGS = {"version": LAB_VERSION, "serviceCidr": ["10.96.0.0/16", "fd00:96::/112"]}
API_NAMES = ("kubernetes", "api.example.test", "192.0.2.11", "2001:db8::1")
FIXED = {"cp-1": "192.0.2.11", "w-1": "192.0.2.21 2001:db8::21", "w-2": "192.0.2.22", "cloudy": "192.0.2.23 +cloud"}
UNINITIALIZED = {"key": "node.cloudprovider.kubernetes.io/uninitialized", "effect": "NoSchedule"}


class Site:
    def __init__(self, api, host):
        self.api, self.host, self._numbers = api, host, itertools.count()

    def node(self, name, *addresses, taints=()):
        """Creates or edits a Node, as its kubelet can."""
        self.api.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": {"taints": taints}})
        listed = [{"type": "ExternalIP", "address": address} for address in addresses]
        patch = json.dumps({"status": {"addresses": listed}})
        self.api.kubectl("patch", "node", name, "--subresource=status", "--type=merge", f"--patch={patch}")

    def request(self, node, *names, signer="kubelet-serving", group="system:nodes"):
        name = f"csr-{next(self._numbers)}"
        spec = {"signerName": f"kubernetes.io/{signer}", "usages": ["digital signature", "server auth"]}
        header = {"apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest"}
        body = {**header, "metadata": {"name": name}, "spec": spec | {"request": encoded(pem(node, *names))}}
        caller = (f"--as=system:node:{node}", f"--as-group={group}")
        self.api.kubectl("create", *caller, "--validate=false", "--filename=-", stdin=json.dumps(body))
        return name

    def recorded_after(self, hours, node):
        """Moves the approver's clock, and returns the addresses that it then records with no request to decide."""
        self.host.write("hours", str(hours))
        self.request("w-2", "w-2", group="others")  # only spares the test the approver's pause
        entry = eventually(lambda: self.api.get("configmap", REPORTED_NAMES, "kube-system").get("data", {}).get(node))
        return entry.split()[1:]

    def is_approved(self, request):
        return bool(self.api.get("csr", request)["status"].get("conditions"))

    def decision(self, node, *names):
        """`approved`, or the objection."""
        request = self.request(node, *names)
        log = self.api.folder / "approver.log"
        line = eventually(lambda: next((it for it in log.read_text().splitlines() if f" {request} " in it), None))
        if line.startswith("Approving"):
            return eventually(lambda: self.is_approved(request)) and "approved"
        assert not self.is_approved(request)
        self.api.kubectl("delete", "csr", request, "--wait=false")
        return line.partition(": ")[2]


def _api_certificate(api):
    issuer, key = api._authority
    own = x509.load_pem_x509_certificate((api.folder / "ca.crt").read_bytes())
    names = x509.load_pem_x509_csr(pem("api", *API_NAMES)).extensions[0].value
    builder = x509.CertificateBuilder(
        issuer, issuer, key.public_key(), 2, own.not_valid_before_utc, own.not_valid_after_utc
    )
    return builder.add_extension(names, False).sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("approver")
    with ApiServer(folder / "api") as api:
        host = bash_host.Host(folder / "host")
        (host / "opt/slipway/bin/curl").unlink()
        host.program("kubectl", f'cd "$RUNTIME_DIRECTORY" && exec {conda.kubectl(LAB_VERSION)} "$@"')
        host.write("hours", "0")
        host.program("date", f'exec /bin/date -u -d "$(<{host / "hours"}) hours $3" "$4"')
        endpoint = f"kube-apiserver.advertise-address.endpoint: 127.0.0.1:{api.port}\n"
        host.write("etc/kubernetes/manifests/kube-apiserver.yaml", endpoint)
        host.write("etc/kubernetes/pki/apiserver.crt", _api_certificate(api).decode())
        for name in ("ca.crt", "ca.key"):
            shutil.copy(api.folder / name, host / "etc/kubernetes/pki")
        api.apply(*kubelet_approver.OBJECTS)
        api.kubectl("patch", "configmap", FIXED_NODES, "-n", "kube-system", f"--patch={json.dumps({'data': FIXED})}")
        role = "--clusterrole=system:node-bootstrapper"
        api.kubectl("create", "clusterrolebinding", "ask", role, "--group=system:nodes", "--group=others")

        settings = Cluster.model_validate(SETTINGS | {"podCidr": ["10.244.0.0/16", "fd00:244::/56"]})
        program = host.write("approver", host.moved(kubelet_approver.service(settings).files[0].content))
        (runtime := host / "runtime").mkdir()
        environment = {"RUNTIME_DIRECTORY": str(runtime), "PATH": "/usr/bin:/bin"}
        subprocess.run(["bash", program, "--log-in"], env=environment, check=True)
        shutil.rmtree(host / "etc")  # the service cannot read it
        # In a process group of its own, so that its watch ends with it.
        approver = api.spawn("approver", "timeout", "900", "bash", program, env=environment)
        try:
            yield Site(api, host)
        finally:
            approver.terminate()
            approver.wait()


def test_a_fixed_node_gets_its_own_name_and_addresses_and_nothing_that_it_only_reports(site):
    site.node("w-1", "192.0.2.21", "192.0.2.22", "198.51.100.7")
    assert site.decision("w-1", "w-1", "192.0.2.21", "2001:db8::21") == "approved"
    assert (
        site.decision("w-1", "w-1", "198.51.100.7") == "198.51.100.7 is not among the node's known names and addresses"
    )


def test_a_node_outside_the_stack_gets_nothing_of_the_api_or_of_another_node(site):
    reserved = ["kubernetes", "2001:db8::1", "10.96.0.1"]
    site.node("pool-a", "192.0.2.101")
    site.node("pool-b", "192.0.2.102", "192.0.2.101", "192.0.2.11", "x\npool-b", *reserved)
    for name in reserved:
        assert site.decision("pool-b", "pool-b", name).endswith("is reserved for the API, Services or pods"), name
    assert site.decision("pool-b", "192.0.2.101") == "192.0.2.101 is also reported by pool-a"
    assert site.decision("pool-b", "192.0.2.11") == "192.0.2.11 belongs to cp-1"
    assert site.decision("pool-b", "pool-b", "192.0.2.102") == "approved"
    site.api.kubectl("delete", "node", "pool-b")


def test_a_cloud_controllers_addresses_count_until_the_node_has_settled(site):
    site.node("cloudy", "192.0.2.23", taints=[UNINITIALIZED])
    assert site.recorded_after(1, "pool-a") == ["192.0.2.101"]
    assert site.decision("pool-a", "pool-a", "192.0.2.101") == "approved"
    site.node("cloudy", "192.0.2.23")  # the taint goes first
    assert site.decision("cloudy", "cloudy", "192.0.2.23") == "approved"
    added = ("192.0.2.23", "203.0.113.23", "2001:db8:1::23", "cloudy.cloud.example.test")
    site.node("cloudy", *added)
    assert site.decision("cloudy", "cloudy", *added) == "approved"
    assert site.recorded_after(2, "cloudy") == list(added)

    # What a kubelet writes later gains it nothing, and does not stop another node's renewal.
    site.node("pool-a", "192.0.2.101", "192.0.2.150", "203.0.113.23")
    assert "is not among the node's known names" in site.decision("pool-a", "pool-a", "192.0.2.150")
    assert site.decision("cloudy", "cloudy", *added) == "approved"

    site.api.kubectl("delete", "node", "pool-a")
    site.node("pool-c", "192.0.2.101")
    assert site.decision("pool-c", "pool-c", "192.0.2.101") == "approved"
    assert set(site.api.get("configmap", REPORTED_NAMES, "kube-system")["data"]) == {"cloudy", "pool-c"}


def test_other_requests_are_left_alone_and_the_credential_allows_little_else(site):
    others = [site.request("w-2", "w-2", group="others"), site.request("w-2", "w-2", signer="kube-apiserver-client")]
    assert site.decision("w-1", "w-1") == "approved"
    assert not any(map(site.is_approved, others))
    assert site.api.kubectl("certificate", "approve", others[1], f"--as={USER}", ok=False) is None
    for action in ("get secrets", "patch nodes", f"patch configmap/{FIXED_NODES}", "create csr"):
        assert site.api.kubectl("auth", "can-i", *action.split(), "-n", "kube-system", f"--as={USER}", ok=False) is None
