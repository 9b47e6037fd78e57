"""The doubles of the metadata service, Key Vault and DNS, called as functions."""

import pytest

from slipway.lab.fakes import dns
from slipway.lab.fakes.azure import services, topology
from tests.support.fakes.azure import CONTRIBUTOR, GROUP, SECRETS_USER, key_of

TOKEN = "/metadata/identity/oauth2/token?api-version=2018-02-01&resource={}"
VAULTS, INSTANCE, HEADER = "https://vault.azure.net", "10.0.0.4", {"Metadata": "true"}


@pytest.fixture
def identity(azure):
    made, assigned = azure.add_identity("reader")
    azure.scale(azure.add_scale_set("burst", identity=assigned)["id"], 1)
    for vault, name in (("keys", "join"), ("keys", "joined"), ("other", "join")):
        azure.add_secret(vault, name, f"{vault}/{name}")
    return made


def read(azure, place, audience=VAULTS):
    doubles, (vault, name) = services.Services(), place.split("/")
    _, grant = doubles.metadata(azure.records, INSTANCE, TOKEN.format(audience), HEADER)
    headers = {"Host": f"{vault}.vault.azure.net", "Authorization": f"Bearer {grant['access_token']}"}
    status, answer = doubles.vault(azure.records, INSTANCE, f"/secrets/{name}?api-version=7.4", headers)
    return answer["value"] if status == 200 else status


@pytest.mark.parametrize(
    ("role", "scope", "answers"),
    [
        (CONTRIBUTOR, GROUP, [403, 403, 403]),
        (SECRETS_USER, key_of("Secret", "keys", "join"), ["keys/join", 403, 403]),
        (SECRETS_USER, key_of("Vault", "keys"), ["keys/join", "keys/joined", 403]),
        (SECRETS_USER, GROUP, ["keys/join", "keys/joined", "other/join"]),
    ],
)
def test_a_vault_gives_what_a_role_covers(azure, identity, role, scope, answers):
    grant = azure.grant(identity["principalId"], role, scope)
    assert [read(azure, place) for place in ("keys/join", "keys/joined", "other/join")] == answers
    assert read(azure, "keys/join", audience="https://management.azure.com/") == 401
    azure.delete(grant["id"])
    assert read(azure, "keys/join") == 403


def test_only_a_machine_with_the_identity_gets_its_token(azure, identity):
    azure.add_vm("plain")
    stranger, _ = azure.add_identity("stranger")

    def status(caller=INSTANCE, headers=HEADER, client=identity):
        url = f"{TOKEN.format(VAULTS)}&client_id={client['clientId']}"
        return services.Services().metadata(azure.records, caller, url, headers)[0]

    assert status() == 200
    assert [status("10.0.0.5"), status("10.0.0.99"), status(headers={}), status(client=stranger)] == [400] * 4


def test_an_instance_learns_who_it_is(azure, identity):
    def ask(path):
        url = f"/metadata/instance/{path}?api-version=2021-02-01&format=text"
        return services.Services().metadata(azure.records, INSTANCE, url, HEADER)

    assert ask("compute/resourceId") == (200, key_of("VirtualMachineScaleSet", "burst") + "/virtualMachines/0")
    assert ask("network/interface/0/ipv4/ipAddress/0/privateIpAddress") == (200, INSTANCE)
    assert ask("compute/nothing")[0] == 404


def test_dns_knows_the_subscriptions_names_and_no_other(azure, identity):
    def ask(name, kind=1):
        labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
        question = b"id\1\0\0\1\0\0\0\0\0\0" + labels + bytes([0, 0, kind, 0, 1])
        answer = dns.resolve(question, topology.names(azure.records, "10.0.255.254"))
        return answer[3] & 15, ".".join(map(str, answer[len(question) + 12 :]))

    assert ask("Keys.vault.azure.net") == (0, "10.0.255.254")
    assert ask("out-label.westeurope.cloudapp.azure.com") == (0, "198.18.0.1")
    assert ask("keys.vault.azure.net", kind=28) == (0, "")
    assert ask("example.net") == (3, "")
