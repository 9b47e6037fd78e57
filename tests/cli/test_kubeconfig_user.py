"""`slipway kubeconfig --user`, with a fake of the cluster's answers."""

import pathlib
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from pydantic import SecretStr
from ruamel.yaml import YAML

from slipway import yamlio
from slipway.cli import kubeconfig
from slipway.cli.deployed import Deployed
from slipway.errors import SlipwayError
from slipway.host.files import kubeadm_config
from slipway.provider.kubeadm.access import admins, users
from slipway.provider.runtime.handler import Session
from slipway.settings.ssh import Ssh

ADMIN = kubeadm_config.kubeconfig("prod", "https://api.test:6443", "CA", {"client-key-data": "the-admins-key"})


@pytest.fixture
def cluster(monkeypatch, tmp_path):
    fake = SimpleNamespace(requests=[], bindings=["ClusterRoleBinding dev"], is_shortened=False)

    async def issue(api, request):
        fake.requests.append(request)
        certificate = SimpleNamespace(not_valid_after_utc=datetime(2030, 1, 2, 3, 4, tzinfo=UTC))
        return users.Issued(certificate, {"client-key-data": "the-users-key"}, fake.is_shortened)

    async def bindings(*_):
        return fake.bindings

    monkeypatch.setattr(users, "issue", issue)
    monkeypatch.setattr(admins, "bindings_of", bindings)
    monkeypatch.setattr(Deployed, "load", lambda stack: Deployed([], Session()))
    monkeypatch.setattr(Deployed, "api", bindings)
    monkeypatch.setattr(Deployed, "ssh", Ssh())
    monkeypatch.setattr(Deployed, "state", SimpleNamespace(kubeconfig=SecretStr(yamlio.dump(ADMIN))))
    monkeypatch.chdir(tmp_path)
    return fake


@pytest.mark.parametrize("name", ["ann@example.test", "../../ann", "-rf", "no", "0x10", "a: b #c", "Zoë $(id)"])
def test_the_file_is_private_stays_in_the_folder_and_has_only_the_users_key(cluster, capsys, tmp_path, name):
    kubeconfig.kubeconfig(user=name, group=["dev", "dev"])
    (path,) = tmp_path.iterdir()
    assert (path.stat().st_mode & 0o777, path.name[0] in ".-") == (0o600, False)
    assert YAML().load(path)["users"] == [{"name": f"{name}@prod", "user": {"client-key-data": "the-users-key"}}]
    assert cluster.requests == [users.Request(name, ["dev"], 8 * 3600)]
    printed = capsys.readouterr()
    assert ("expires at 2030-01-02 03:04 UTC" in printed.out, printed.err) == (True, "")


def test_merging_leaves_the_admins_entries(cluster):
    path = pathlib.Path("config")
    kubeconfig.kubeconfig(output=path)
    kubeconfig.kubeconfig(output=path, merge=True, user="admin", ttl="1h 30m")
    merged = YAML().load(path)
    assert [each["user"]["client-key-data"] for each in merged["users"]] == ["the-admins-key", "the-users-key"]
    assert (merged["current-context"], cluster.requests[0].lifetime) == ("prod", 5400)


def test_it_warns_of_a_shorter_life_and_of_a_user_without_a_role(cluster, capsys):
    cluster.bindings, cluster.is_shortened = [], True
    kubeconfig.kubeconfig(user="ann", group=["dev ops"], ttl="800d")
    warnings = capsys.readouterr().err
    assert "sooner than you asked for" in warnings
    assert "--clusterrole=view '--group=dev ops'" in warnings


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(
            ({"group": ["dev", group]}, "belongs to Kubernetes")
            for group in ("system:masters", "system:nodes", "kubeadm:cluster-admins", "slipway:admins:0a1b")
        ),
        *(
            ({"user": user}, "belongs to Kubernetes")
            for user in ("system:node:cp-1", "kubernetes-admin", "kube-apiserver-kubelet-client", "slipway-admin")
        ),
        *(({"user": user}, "is empty, or has") for user in ("", "ann\n", " system:admin", "a\x1bb")),
        ({"group": [""]}, "is empty, or has"),
        ({"user": "é" * 33}, "too long"),
        ({"ttl": "8"}, "give it a unit"),
        ({"ttl": "3M"}, "minutes or months"),
        ({"ttl": "5m"}, "from 10m"),
        ({"ttl": "99999999999d"}, "from 10m"),
        ({"oidc": True}, "either --user or --oidc"),
        ({"user": None, "ttl": "1h"}, "Name the user"),
        ({"user": None, "group": ["dev"]}, "Name the user"),
    ],
)
def test_what_must_not_be_issued_is_refused(cluster, tmp_path, options, message):
    with pytest.raises(SlipwayError, match=message):
        kubeconfig.kubeconfig(**{"user": "ann"} | options)
    assert (cluster.requests, list(tmp_path.iterdir())) == ([], [])
