"""The hosts' scripts and the CLI against S3 on loopback: a fake that misbehaves, and the real MinIO."""

import base64
import hashlib
import http.server
import os
import subprocess
import threading

import minio
import pytest
from minio.commonconfig import GOVERNANCE
from minio.objectlockconfig import DAYS, ObjectLockConfig

from slipway.cli import storage
from slipway.errors import SlipwayError
from slipway.host import files as host_files
from slipway.lab.core import conda
from slipway.settings.backup import S3
from slipway.settings.cluster import Cluster
from tests.support.apiserver import eventually, free_port
from tests.support.bash_host import Host

ACCESS, SECRET = "test-only", "test-only-secret"
OLD = "20200101T000000Z-c.tar.gz.age"


class FakeS3(http.server.BaseHTTPRequestHandler):
    def answer(self):
        fake, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        kind = "LIST" if "list-type" in self.path else self.command
        status, text = fake.faults.get(kind, (200, None))
        if kind == "PUT" and self.headers["Content-MD5"] != base64.b64encode(hashlib.md5(body).digest()).decode():
            status, text = 400, "<Error><Code>InvalidRequest</Code></Error>"
        if text is None:
            key = self.path.removeprefix("/backups/")
            fake.objects |= {key: body} if kind == "PUT" else {}
            listing = "".join(f"<Contents><Key>{each}</Key></Contents>" for each in fake.objects)
            text = f"<ListBucketResult>{listing}</ListBucketResult>" if kind == "LIST" else ""
            text = fake.objects[key].decode() if kind == "GET" else text
            if kind == "DELETE":
                del fake.objects[key]
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/xml",
            "Content-Length": len(text),
            "Location": "/moved",
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_PUT = do_DELETE = answer  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def fake():
    with http.server.HTTPServer(("127.0.0.1", 0), FakeS3) as server:
        server.objects, server.faults = {f"p/{OLD}": b"old"}, {}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def settings(port, secret=SECRET):
    where = {"endpoint": f"http://127.0.0.1:{port}", "bucket": "backups", "prefix": "p"}
    return S3.model_validate(where | {"accessKeyId": ACCESS, "secretAccessKey": secret})


@pytest.fixture
def host(tmp_path):
    made = Host(tmp_path)
    (made / "opt/slipway/bin/curl").unlink()
    made.write("var/lib/slipway/stamp/node")
    made.write("etc/kubernetes/manifests/kube-apiserver.yaml")
    made.program("tar", "echo archive")
    made.program("age", "cat")
    return made


def run(host, script, s3, ok=True):
    values = host_files.storage_values(s3, "c", Cluster(version="1.34.3"))
    values |= {"name": "n", "about": "{}", "recipients": ["r"], "interval": 60, "keep": 1}
    return host.run(script, values, ok=ok, arguments=["--locked"])


def error(code):
    return f"<Error><Code>{code}</Code><Message>No.</Message></Error>"


def test_the_check_leaves_nothing_and_a_scheduled_archive_replaces_the_old_one(host, fake):
    run(host, "check-storage", settings(fake.server_port))
    assert list(fake.objects) == [f"p/{OLD}"]
    run(host, "scheduled-backup", settings(fake.server_port))
    assert list(fake.objects.values()) == [b"archive\n"]


def test_the_end_of_a_rotation_of_the_cas_makes_an_archive_due(host, fake):
    def makes_one():
        before = len(host.calls("age"))
        run(host, "scheduled-backup", settings(fake.server_port))
        return len(host.calls("age")) > before

    authority = host.write("etc/kubernetes/pki/ca.crt")
    run(host, "scheduled-backup", settings(fake.server_port))
    assert not makes_one()
    later = authority.stat().st_mtime + 50
    os.utime(authority, (later, later))
    pending = host.write("etc/kubernetes/pki/next-keys")
    assert not makes_one()
    pending.unlink()
    assert makes_one()


@pytest.mark.parametrize("script", ["check-storage", "scheduled-backup"])
@pytest.mark.parametrize(
    ("faults", "words"),
    [
        ({"LIST": (301, error("PermanentRedirect"))}, "301 PermanentRedirect"),
        ({"PUT": (307, error("TemporaryRedirect"))}, "307 TemporaryRedirect"),
        ({"PUT": (403, error("AccessDenied"))}, "403 AccessDenied"),
        ({"PUT": (304, "")}, "answered with 304"),
        ({"LIST": (200, "<html>Welcome</html>")}, "does not answer as an S3 bucket"),
        ({"PUT": (200, ""), "GET": (200, "other")}, "error: http://127.0.0.1"),
    ],
)
def test_only_a_2xx_that_stores_the_object_is_a_success(host, fake, script, faults, words):
    fake.faults = faults
    assert words in run(host, script, settings(fake.server_port), ok=False)
    assert f"p/{OLD}" in fake.objects


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ((301, error("PermanentRedirect")), "301 PermanentRedirect"),
        ((307, error("TemporaryRedirect")), "307 TemporaryRedirect"),
        ((403, error("SignatureDoesNotMatch")), "403 SignatureDoesNotMatch"),
        ((200, "Welcome"), "Cannot read the backup storage"),
    ],
)
def test_the_cli_shows_the_storages_own_code(fake, tmp_path, fault, words):
    fake.faults, s3 = {"LIST": fault}, settings(fake.server_port)
    with pytest.raises(SlipwayError, match=words):
        storage.fetch(s3, s3.endpoint, "p", "c", None, tmp_path / "fetched")


@pytest.mark.api
@pytest.mark.slow
def test_a_bucket_with_object_lock_takes_an_archive_and_gives_it_back(host, tmp_path):
    port, program = free_port(), conda.programs("2025.01.20.14.49.07", "minio-server") / "minio"
    own = {"MINIO_ROOT_USER": ACCESS, "MINIO_ROOT_PASSWORD": SECRET, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    command, log = [program, "server", f"--address=127.0.0.1:{port}", tmp_path / "s3"], tmp_path / "minio.log"
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), **own}
    with log.open("w") as file, subprocess.Popen(command, env=environment, stdout=file, stderr=file) as server:
        try:
            eventually(lambda: "API:" in log.read_text())
            client, s3 = minio.Minio(f"127.0.0.1:{port}", ACCESS, SECRET, secure=False), settings(port)
            client.make_bucket("backups", object_lock=True)
            client.set_object_lock_config("backups", ObjectLockConfig(GOVERNANCE, 1, DAYS))
            assert "403 SignatureDoesNotMatch" in run(host, "check-storage", settings(port, "wrong"), ok=False)
            run(host, "check-storage", s3)
            run(host, "scheduled-backup", s3)
            storage.fetch(s3, s3.endpoint, "p", "c", None, tmp_path / "fetched")
            assert (tmp_path / "fetched").read_text() == "archive\n"
        finally:
            server.kill()
