"""The `tls` fake against Terraform's tls provider, which the real plugin wraps.

Both get the same resources. Where the real plugin is installed, it is what gets compared.
"""

import copy
import json
import os
import subprocess

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from slipway.lab.core import conda
from slipway.lab.fakes.plugins import certificates
from tests.support.fakes.plugins import add_command_and_tls
from tests.support.project import Project

pytestmark = [pytest.mark.engine, pytest.mark.long]

# A resource is `kind.name`, and `@kind.name.output` refers to another.
PROGRAM = """
import json, pathlib, pulumi, pulumi_tls as tls

made = {}
for address, inputs in json.loads(pathlib.Path("plan.json").read_text()).items():
    for key, value in inputs.items():
        if str(value).startswith("@"):
            source, _, output = value[1:].rpartition(".")
            inputs[key] = getattr(made[source], output)
    made[address] = getattr(tls, address.partition(".")[0].title().replace("_", ""))(address, **inputs)
    pulumi.export(address, {key: getattr(made[address], key, None) for key in OUTPUTS})
"""
OUTPUTS = [
    *("private_key_pem", "private_key_pem_pkcs8", "private_key_openssh", "public_key_pem", "public_key_openssh"),
    *("public_key_fingerprint_md5", "public_key_fingerprint_sha256", "rsa_bits", "ecdsa_curve", "key_algorithm"),
    *("ca_key_algorithm", "cert_request_pem", "cert_pem", "ready_for_renewal"),
]
KEYS = {
    "rsa": rsa.generate_private_key(65537, 2048),
    "p256": ec.generate_private_key(ec.SECP256R1()),
    "p384": ec.generate_private_key(ec.SECP384R1()),
    "ed25519": ed25519.Ed25519PrivateKey.generate(),
}
PEM = {
    name: key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ).decode()
    for name, key in KEYS.items()
}
SUBJECT = {
    "common_name": "system:admin",
    "organization": "Bäckerei",
    "organizational_unit": "unit",
    "country": "NL",
    "province": "Utrecht",
    "locality": "Zeist",
    "street_addresses": ["1 Road", "Floor 2"],
    "postal_code": "3701",
    "serial_number": "7",
    "email_address": "ca@example.net",
}
ALL_USES = sorted(certificates.ALLOWED_USES)
NAMES = {"dns_names": ["a.test", "*.a.test"], "ip_addresses": ["127.0.0.1", "::1"], "uris": ["spiffe://a.test/b"]}


def authority(key, **more):
    terms = {"validity_period_hours": 100, "allowed_uses": ["cert_signing", "crl_signing"], "is_ca_certificate": True}
    return {"private_key_pem": PEM[key], "subject": {"common_name": key}, **terms, **more}


def signed(request, by, **more):
    return {
        "cert_request_pem": f"@cert_request.{request}.cert_request_pem",
        "ca_cert_pem": f"@self_signed_cert.{by}.cert_pem",
        "ca_private_key_pem": PEM[by],
        "validity_period_hours": 10,
        "allowed_uses": ["key_encipherment", "digital_signature", "server_auth", "client_auth"],
        **more,
    }


PLAN = {
    "private_key.rsa": {"algorithm": "RSA"},
    "private_key.p224": {"algorithm": "ECDSA"},
    "private_key.p521": {"algorithm": "ECDSA", "ecdsa_curve": "P521"},
    "private_key.ed25519": {"algorithm": "ED25519"},
    **{f"self_signed_cert.{key}": authority(key) for key in KEYS},
    "self_signed_cert.full": authority("rsa", subject=SUBJECT, set_authority_key_id=True, max_path_length=2, **NAMES),
    "self_signed_cert.last": authority("p256", max_path_length=0),
    "self_signed_cert.leaf": authority("p256", is_ca_certificate=False, allowed_uses=[]),
    "cert_request.full": {"private_key_pem": PEM["rsa"], "subject": SUBJECT, **NAMES},
    "cert_request.nameless": {"private_key_pem": PEM["p256"], "dns_names": ["a.test"]},
    "cert_request.twin": {"private_key_pem": PEM["p256"], "subject": {"common_name": "rsa"}},
    "locally_signed_cert.full": signed("full", "p384", set_subject_key_id=True),
    "locally_signed_cert.nameless": signed("nameless", "ed25519", allowed_uses=ALL_USES),
    "locally_signed_cert.twin": signed("twin", "rsa"),
    "locally_signed_cert.ca": signed("full", "rsa", is_ca_certificate=True, allowed_uses=["cert_signing"]),
}


class Terraform:
    def __init__(self, folder):
        self.folder, self.program = folder, conda.programs("1.11.5", "opentofu") / "tofu"
        self.write(PLAN)
        self.run("init", f"-plugin-dir={conda.programs('4.3.0', 'terraform-provider-tls').parent / 'plugins'}")

    def run(self, *arguments, ok=True):
        env = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "TF_CLI_ARGS": "-no-color"}
        done = subprocess.run([self.program, *arguments], cwd=self.folder, env=env, capture_output=True, text=True)
        assert (done.returncode == 0) == ok, done.stderr
        return done.stdout + done.stderr

    def write(self, plan):
        source = {"required_providers": {"tls": {"source": "registry.terraform.io/hashicorp/tls"}}}
        resources = {}
        for address, inputs in copy.deepcopy(plan).items():
            kind, name = address.split(".")
            if streets := inputs.get("subject", {}).pop("street_addresses", None):
                inputs["subject"]["street_address"] = streets
            linked = {key: f"${{tls_{value[1:]}}}" for key, value in inputs.items() if str(value).startswith("@")}
            resources.setdefault(f"tls_{kind}", {})[name] = inputs | linked
        (self.folder / "main.tf.json").write_text(json.dumps({"terraform": source, "resource": resources}))

    def apply(self, plan):
        self.write(plan)
        self.run("apply", "-auto-approve")
        state = json.loads((self.folder / "terraform.tfstate").read_text())["resources"]
        return {f"{each['type'][4:]}.{each['name']}": each["instances"][0]["attributes"] for each in state}

    def changes(self, plan):
        self.write(plan)
        events = map(json.loads, self.run("plan", "-json").splitlines())
        changes = [event["change"] for event in events if event["type"] == "planned_change"]
        return {change["resource"]["addr"][4:]: change["action"] for change in changes}


class Pulumi:
    def __init__(self, folder):
        self.project = Project(folder)
        add_command_and_tls(self.project)
        (self.project.folder / "__main__.py").write_text(PROGRAM.replace("OUTPUTS", repr(OUTPUTS)))

    def write(self, plan):
        (self.project.folder / "plan.json").write_text(json.dumps(plan))

    def apply(self, plan):
        self.write(plan)
        self.project.up()
        return self.project.outputs()

    def changes(self, plan):
        self.write(plan)
        steps = (change.split() for change in self.project.preview().changes)
        return {name: {"+-": "replace", "~": "update"}[sign] for sign, _, name in steps}


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    tools = Terraform(tmp_path_factory.mktemp("terraform")), Pulumi(tmp_path_factory.mktemp("pulumi"))
    for tool in tools:
        tool.outputs = tool.apply(PLAN)
    return tools


def described(key, value):
    """All of an output but what is random or is the time."""
    if key in ("cert_pem", "cert_request_pem"):
        load = x509.load_pem_x509_certificate if key == "cert_pem" else x509.load_pem_x509_csr
        made = load(value.encode())
        facts = {"subject": made.subject, "key": made.public_key(), "signature": made.signature_algorithm_oid}
        facts |= {each.oid.dotted_string: (each.critical, each.value) for each in made.extensions}
        if key == "cert_pem":
            facts |= {"issuer": made.issuer, "life": made.not_valid_after_utc - made.not_valid_before_utc}
        return facts
    if key.startswith("public_key_fingerprint"):
        return len(value)
    if key == "public_key_openssh":
        return value.split(" ")[0], len(value)
    return (value.split("\n")[0], value[-1:]) if key.startswith(("private_key", "public_key")) else value


@pytest.mark.parametrize("address", PLAN)
def test_both_make_the_same(both, address):
    theirs, ours = (
        {
            key: described(key, tool.outputs[address][key])
            for key in OUTPUTS
            if tool.outputs[address].get(key) is not None
        }
        for tool in both
    )
    assert ours.keys() == theirs.keys()
    for key in theirs:
        assert ours[key] == theirs[key]


def test_both_replace_update_and_renew_the_same(both):
    edits = {
        "private_key.rsa": ({"rsa_bits": 3072}, "replace"),
        "private_key.p224": ({"ecdsa_curve": "P224", "rsa_bits": 2048}, None),  # the defaults, spelt out
        "self_signed_cert.full": ({"early_renewal_hours": 99}, "update"),
        "self_signed_cert.last": ({"early_renewal_hours": 100}, "replace"),
        "self_signed_cert.leaf": ({"subject": {"common_name": "other"}}, "replace"),
        "cert_request.nameless": ({"dns_names": ["b.test"]}, "replace"),
        "locally_signed_cert.nameless": ({}, "replace"),
        "locally_signed_cert.full": ({"validity_period_hours": 11}, "replace"),
        "locally_signed_cert.twin": ({"is_ca_certificate": False, "early_renewal_hours": 0}, None),
    }
    plan = PLAN | {address: PLAN[address] | edit for address, (edit, _) in edits.items()}
    for tool in both:
        assert tool.changes(plan) == {address: step for address, (_, step) in edits.items() if step}


def test_both_refuse_the_same(tmp_path):
    good = {address: PLAN[address] for address in ("self_signed_cert.rsa", "cert_request.twin")}
    bad = {
        "locally_signed_cert.mismatch": signed("twin", "rsa", ca_private_key_pem=PEM["p256"]),
        "self_signed_cert.nameless": {key: value for key, value in authority("rsa").items() if key != "subject"},
        "self_signed_cert.no_id": authority("rsa", is_ca_certificate=False, set_authority_key_id=True),
        "cert_request.no_key": {"private_key_pem": "not a key"},
    }
    theirs, ours = Terraform(tmp_path), Pulumi(tmp_path / "pulumi")
    for tool in (theirs, ours):
        tool.write(good | bad)
    refused = theirs.run("apply", "-auto-approve", ok=False)
    assert {address for address in good | bad if f"with tls_{address}," in refused} == set(bad)
    refused = ours.project.up("--continue-on-error", ok=False)
    assert {address for address in good | bad if f"({address}): error" in refused} == set(bad)
    assert "bug in Slipway" not in refused
