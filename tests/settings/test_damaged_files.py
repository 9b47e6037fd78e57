"""No damage to a file's bytes makes its reader fail with anything but a message."""

import json
import pathlib
import random

import pytest

from slipway import yamlio
from slipway.components.cluster import kubeconfig
from slipway.errors import SlipwayError
from slipway.provider.addons.kube import Kube
from slipway.settings.core import loader
from slipway.settings.core.base import InvalidSettingsError
from slipway.settings.core.stackfile import StackFile
from slipway.settings.kubeconfig import Kubeconfig
from tests.differential import generated

PIECES = [
    *(word.encode() for word in generated.WORDS),
    *(bytes([byte]) for byte in b"\n\t :-,[]{}&*!|>'\"#%@?\\\0\xff"),
    *(b"<<: ", b"&a ", b"*a", b"!!int ", b"!!map ", b"---\n", b"\\ud800", b"\xc2\xa0", b"${A}", b"[]", b"{}", b"\n  "),
]
CRD = """\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: &a {name: a, labels: {b: c}}
spec: {group: a.test, scope: Cluster, names: {kind: A}}
---
{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}}]}
"""
STACK = """\
config:
  slipway:cluster: '{"version": "1.34.3"}'
  slipway:nodes:
    a: &a {role: control-plane, address: 192.0.2.1, labels: {b: {secure: v1:x}}}
    b: {<<: *a, role: worker, address: 192.0.2.2, packages: [c]}
  other:key: [1]
"""
KUBECONFIG = """\
current-context: a
contexts: [{name: a, context: {cluster: a, user: a}}]
clusters: [{name: a, cluster: {server: "https://127.0.0.1:1", proxy-url: "socks5://127.0.0.1:1"}}]
users: [{name: a, user: {token: a, as-groups: [b], as-user-extra: {c: [d]}}}]
"""


def sections(**more):
    result = loader.read({"kubeconfig": {}, **more})
    return result.require()


READERS = {
    "stack": (STACK, lambda: StackFile.load(pathlib.Path("file")).read().require()),
    "manifest": (CRD, lambda: sections(manifests={"a": {"files": "file", "environment": {"A": "1"}}})),
    "values": (STACK, lambda: sections(charts={"a": {"chart": "oci://a.test/a:1", "valuesFile": "file"}})),
    "audit policy": (STACK, lambda: json.dumps(yamlio.load(pathlib.Path("file").read_bytes()))),
    "Ansible": (STACK, lambda: yamlio.load_ansible(pathlib.Path("file").read_bytes())),
    # Opening makes no connection.
    "kubeconfig": (KUBECONFIG, lambda: Kube(kubeconfig.load(Kubeconfig(file="file")))._open()),
}


@pytest.mark.parametrize("kind", READERS)
def test_a_damaged_file_is_read_or_refused(tmp_path, monkeypatch, kind):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", "/dev/null")  # the system's CAs are slow to load
    (clean, read), chance, refused = READERS[kind], random.Random(generated.SEED), 0
    for _ in range(400):
        content = clean.encode()
        for _ in range(chance.randint(1, 2)):
            starts = [at + 1 for at, byte in enumerate(content) if byte in b" [{\n"]
            start = chance.choice(starts)
            end = chance.choice([start, next((at - 1 for at in starts if at > start), start) - chance.randrange(2)])
            content = content[:start] + chance.choice(PIECES) + content[max(start, end) :]
        pathlib.Path("file").write_bytes(content)
        try:
            read()
        except (InvalidSettingsError, SlipwayError, yamlio.YamlSyntaxError):
            refused += 1
    assert 100 < refused < 400
