"""Revoking admin kubeconfigs and issuing users' certificates, on a real API server and its real signer."""

import asyncio
import base64
import json
import subprocess
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from slipway.contract.kubeadm import RevocationSpec, RevocationState
from slipway.errors import SlipwayError
from slipway.lab.core import conda
from slipway.provider.kubeadm.access import admins, users
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.kubeadm.decide import admin_access
from slipway.provider.kubeadm.decide.admin_access import GROUP, subject
from slipway.provider.kubeadm.resources.revocation import Revocation
from slipway.provider.runtime.handler import Operation, Session
from slipway.settings.versions import LAB_VERSION
from tests.support.apiserver import ApiServer, eventually

HOUR = 3600


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ApiServer(tmp_path_factory.mktemp("api")) as made:
        made.spawn(
            "signer",
            conda.kubernetes(LAB_VERSION) / "kube-controller-manager",
            *(f"--kubeconfig={made.kubeconfig}", "--leader-elect=false", "--secure-port=0"),
            *("--controllers=certificatesigningrequest-signing-controller", "--cluster-signing-duration=12h"),
            *(
                f"--cluster-signing-{part}-file={made.folder}/ca.{end}"
                for part, end in (("cert", "crt"), ("key", "key"))
            ),
        )
        yield made


def kubectl(server, name, *arguments, stdin=""):
    """As the holder of the certificate and the key of that name."""
    login = (f"--client-certificate={server.folder / name}.crt", f"--client-key={server.folder / name}.key")
    place = (f"--server={server.url}", f"--certificate-authority={server.folder}/ca.crt", "--kubeconfig=/dev/null")
    command = [conda.kubectl(LAB_VERSION), *login, *place, f"--cache-dir={server.folder}/cache", *arguments]
    return subprocess.run(command, input=stdin, text=True, capture_output=True)


def is_admin(server, group, user="slipway-admin"):
    server._issue(user, group)
    return kubectl(server, user, "auth", "can-i", "*", "*").stdout == "yes\n"


@pytest.fixture
def api(server, monkeypatch):
    """With the binding as kubeadm creates it, and the identity of admin.conf. `sent` has every request."""
    server.kubectl("delete", "clusterrolebinding", GROUP, "--ignore-not-found")
    server.kubectl("create", "clusterrolebinding", GROUP, "--clusterrole=cluster-admin", f"--group={GROUP}")
    eventually(lambda: is_admin(server, GROUP, "kubernetes-admin"))

    async def run(script, arguments, input):
        made.sent.append(" ".join([*arguments, input]))
        if (done := kubectl(server, "kubernetes-admin", *arguments, stdin=input)).returncode:
            raise SlipwayError(done.stderr)
        return done.stdout

    async def find(*_, **__):
        return made

    made = apis.Api(SimpleNamespace(run=run), "")
    made.sent = []
    monkeypatch.setattr(apis, "find", find)
    return made


def test_a_revocation_ends_every_earlier_kubeconfig_and_nothing_else(server, api):
    warnings = []

    async def log(level, text):
        warnings.extend([text] * (level == "warning"))

    def admit(revision, group, issued_at):
        earlier = SimpleNamespace(admin_group=group, kubeconfig_revision=issued_at)
        return asyncio.run(admins.admit(api, revision, earlier))

    def revoke(group):
        spec = RevocationSpec(cluster_id="id", control_planes={}, revision=2, group=group)
        asyncio.run(Revocation().create(op, spec))
        return spec

    op = Operation(Session(), log)
    asyncio.run(api.apply(json.dumps(admin_access.binding([subject("Group", GROUP), subject("Group", "by-hand")]))))
    assert admit(1, None, None) == GROUP
    second = admit(2, None, None)
    eventually(lambda: is_admin(server, second))
    assert is_admin(server, GROUP), "a run that ends here leaves the add-ons with the first kubeconfig"

    revoke(second)
    eventually(lambda: not is_admin(server, GROUP))
    assert [is_admin(server, group) for group in (second, "by-hand")] == [True, True]
    server._issue(admin_access.KUBELET_CLIENT, GROUP)
    logs = ("auth", "can-i", "get", "nodes", "--subresource=proxy")
    assert kubectl(server, admin_access.KUBELET_CLIENT, *logs).stdout == "yes\n"
    assert not warnings

    assert admit(1, second, 2) == second
    server.kubectl("create", "rolebinding", "extra", "--clusterrole=view", "--user=slipway-admin")
    spec = revoke(third := admit(2, second, None))
    eventually(lambda: not is_admin(server, second))
    assert (is_admin(server, third), is_admin(server, GROUP)) == (True, False)
    assert warnings == ["A revoked kubeconfig may keep the rights that these give it: RoleBinding default/extra."]

    assert asyncio.run(Revocation().read(op, spec, RevocationState())).drift is None
    server.kubectl("set", "subject", "clusterrolebinding", GROUP, f"--group={GROUP}")
    assert asyncio.run(Revocation().read(op, spec, RevocationState())).drift


def test_a_users_certificate_has_their_names_and_lifetime_and_its_key_is_never_sent(server, api):
    name, groups = "Zoë O'Neil/$(id), CN=root", ["a,O=system:masters", "--dev ops"]
    for hours, lasts in [(1, 1), (8, 8), (20, 12 - 1 / 12)]:
        issued = asyncio.run(users.issue(api, users.Request(name, groups, hours * HOUR)))
        left = issued.certificate.not_valid_after_utc - datetime.now(UTC)
        assert timedelta(hours=lasts, minutes=-1) < left <= timedelta(hours=lasts)
        assert issued.is_shortened == (lasts < hours)

    for part, end in (("certificate", "crt"), ("key", "key")):
        (server.folder / f"user.{end}").write_bytes(base64.b64decode(issued.credentials[f"client-{part}-data"]))
    seen = json.loads(kubectl(server, "user", "auth", "whoami", "--output=json").stdout)["status"]["userInfo"]
    assert (seen["username"], set(seen["groups"])) == (name, {*groups, "system:authenticated"})
    assert not [text for text in api.sent if "PRIVATE" in text or issued.credentials["client-key-data"][40:90] in text]
    assert server.get("certificatesigningrequests") == []
    assert asyncio.run(admins.bindings_of(api, name, groups)) == []
    assert asyncio.run(admins.bindings_of(api, name, [GROUP])) == [f"ClusterRoleBinding {GROUP}"]
