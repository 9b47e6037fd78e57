import base64
import json

import pytest

from slipway.components.cluster import kubeconfig
from slipway.errors import SlipwayError
from slipway.settings.kubeconfig import Kubeconfig

TEXT = """\
current-context: prod
contexts:
  - {name: prod, context: {cluster: prod, user: admin}}
  - {name: 2024, context: {cluster: old, user: robot}}
clusters:
  - {name: prod, cluster: {server: "https://api.example.net", certificate-authority: pki/ca.crt}}
  - {name: old, cluster: {server: "https://old.example.net"}}
users:
  - {name: admin, user: {exec: {command: ./login}}}
  - {name: robot, user: {token: robot-token}}
"""


@pytest.fixture
def load(tmp_path):
    (tmp_path / "pki").mkdir()
    (tmp_path / "pki/ca.crt").write_text("authority")

    def loaded(text=TEXT, encoding="utf-8", **section):
        (tmp_path / "config").write_bytes(text.encode(encoding))
        return kubeconfig.load(Kubeconfig(file=str(tmp_path / "config"), **section))

    return loaded


def test_one_context_is_kept_with_its_files(load, tmp_path):
    document = json.loads(text := load())
    authority = base64.b64encode(b"authority").decode()
    cluster = {"server": "https://api.example.net", "certificate-authority-data": authority}
    assert document["clusters"] == [{"name": "prod", "cluster": cluster}]
    assert document["users"] == [{"name": "admin", "user": {"exec": {"command": str(tmp_path / "login")}}}]
    assert "robot" not in text


def test_a_named_context_wins_and_content_reads_like_a_file(load):
    assert kubeconfig.server(load(context="2024")) == "https://old.example.net"
    assert kubeconfig.load(Kubeconfig(content=TEXT, context="2024")) == load(context="2024")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_the_same(load, encoding):
    assert load(TEXT.replace("\n", "\r\n"), encoding) == load()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is not a kubeconfig"),
        ("token: [robot-token", "is not a kubeconfig"),
        (TEXT.replace("current-context: prod", ""), "selects no context; it has 2024, prod"),
        (TEXT.replace("user: admin", "user: gone"), "has no user named gone"),
        (TEXT.replace("pki/ca.crt", "lost.crt"), "lost.crt: No such file"),
        (TEXT.replace('server: "https://api.example.net", ', ""), "has no `server`"),
    ],
)
def test_a_faulty_file_is_explained_and_never_quoted(load, text, cause):
    with pytest.raises(SlipwayError, match=cause) as raised:
        load(text)
    assert "robot-token" not in str(raised.value)
