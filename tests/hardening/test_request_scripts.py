"""How the approver reads a request and an address, in a real bash."""

import ipaddress
import random
import shlex
import subprocess

import pytest
from cryptography import x509

from slipway.host import shell
from slipway.host.files import kubelet_approver
from slipway.settings.cluster import Cluster
from tests.hardening.csrs import encoded, pem


def bash(code):
    text = f"set -euo pipefail\nexport LC_ALL=C\n{shell._source('lib/kubelet/requests.sh')}\n{code}"
    return subprocess.run(["bash", "-s"], input=text, text=True, capture_output=True, check=True).stdout.split()


def names_in(request):
    return bash(f'if read_request w-1 {encoded(request)}; then echo "${{names[@]}}"; else echo refused; fi')


def test_every_spelling_of_an_address_has_one_key():
    chance = random.Random(25)
    sparse = (bytes(chance.choice([0, 0, 0, chance.randrange(256)]) for _ in range(16)) for _ in range(100))
    addresses = [each for each in map(ipaddress.IPv6Address, sparse) if not each.ipv4_mapped]
    spellings = {text: f"@{each.packed.hex()}" for each in addresses for text in (str(each), each.exploded.upper())}
    spellings |= dict.fromkeys(["10.96.0.1", "::ffff:a60:1"], "@00000000000000000000ffff0a600001")
    spellings |= {"API.Example.test": "api.example.test", "010.96.0.1": "010.96.0.1"}
    code = f'for text in {shlex.join(spellings)}; do key_of "$text"; echo "$key"; done'
    assert bash(code) == list(spellings.values())


def test_a_kubelets_request_is_read_whole():
    many = [f"name-{number}.{'x' * 60}.{'y' * 60}.example.test" for number in range(4)]
    assert names_in(pem("w-1", "w-1", *many, "192.0.2.21", "2001:db8::15")) == [
        *("w-1", *many, "192.0.2.21"),
        "2001:0db8:0000:0000:0000:0000:0000:0015",
    ]


@pytest.mark.parametrize(
    "request_",
    [
        pytest.param(pem("w-2", "w-1"), id="another node's subject"),
        pytest.param(pem("w-1", "w-1", group="system:masters"), id="another group"),
        pytest.param(pem("w-1"), id="no names"),
        pytest.param(pem("w-1", "w-1\n", "kubernetes"), id="a line break"),
        pytest.param(pem("w-1", "w-1\0.example.test"), id="a zero byte"),
        pytest.param(pem("w-1", "w-1 kubernetes"), id="a space"),
        pytest.param(pem("w-1", "*.default.svc"), id="a wildcard"),
        pytest.param(pem("w-1", "kubernetes."), id="a final dot"),
        pytest.param(pem("w-1", "w-1", x509.UniformResourceIdentifier("spiffe://a/b")), id="a URI"),
        pytest.param(pem("w-1", "w-1", "a\x06\x03\x55\x1d\x11"), id="a second extension's mark"),
        pytest.param(pem("w-1", "w-1") + pem("w-1", "kubernetes"), id="two requests"),
        pytest.param(b"text\n" + pem("w-1", "w-1"), id="text before it"),
        pytest.param(b"", id="nothing"),
    ],
)
def test_a_request_that_no_kubelet_would_make_is_refused(request_):
    assert bash(f"read_request w-1 '{encoded(request_)}' 2>/dev/null || echo refused") == ["refused"]


RESERVED = "is reserved for the API, Services or pods"


@pytest.mark.parametrize(
    ("node", "name", "outcome"),
    [
        ("cp-1", "192.0.2.11", "approved"),  # a sole control plane's address is the endpoint
        ("new", "192.0.2.102", "approved"),
        ("new", "10.97.0.0", "approved"),
        ("new", "192.0.2.11", "belongs to cp-1"),
        ("new", "CP-1", "belongs to cp-1"),
        ("new", "older", "is also reported by older"),
        *(("new", name, RESERVED) for name in ("API.example.test", "a.api.example.test", "hook.default.svc")),
        *(("new", name, RESERVED) for name in ("kubernetes.default.svc.cluster.local", "::ffff:a60:1", "fd00:96::a")),
        *(("new", name, RESERVED) for name in ("10.96.255.255", "10.244.3.4", "127.0.0.1", "::1", "169.254.20.10")),
    ],
)
def test_a_name_that_a_node_reports_is_approved_only_if_nobody_else_has_it(node, name, outcome):
    networks = {"podCidr": ["10.244.0.0/16", "fd00:244::/56"], "serviceCidr": ["10.96.0.0/16", "fd00:96::/112"]}
    program = kubelet_approver.service(Cluster.model_validate({"version": "1.34.3", **networks})).files[0].content
    values = [line for line in program.splitlines() if line.startswith("reserved_")]
    code = f"""
        declare -A owner=() claimants=([older]=' older ') reserved=()
        for each in cp-1 192.0.2.11; do key_of $each && owner[$key]=cp-1; done
        reserved_names+=(192.0.2.11 api.example.test '*.api.example.test')
        for each in "${{reserved_names[@]}}"; do key_of "$each" && reserved[$key]=yes; done
        key_of {name} && claimants[$key]+=' {node} '
        may_have {node} {encoded(pem(node, name))} && echo approved || echo "$objection"
    """
    assert " ".join(bash("\n".join([*values, code]))).endswith(outcome)
