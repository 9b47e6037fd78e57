"""What hosts do unattended (backups to a real S3 server, renewal), then the loss of every control plane."""

import base64
import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import minio
import pyrage
import pytest

from slipway.lab.core import conda
from tests.support.kube import Kube
from tests.support.project import eventually
from tests.support.servers import etcd_members, own_servers

pytestmark = pytest.mark.slow
NAMES = ["cp-1", "cp-2", "cp-3", "worker-1"]
ACCESS, SECRET = "test-only", 'it\'s "$(test)" only'


@pytest.fixture(scope="module")
def servers():
    with own_servers("1.34.3") as made:
        made.add(*NAMES)
        yield made


@pytest.fixture(scope="module")
def storage(servers):
    """MinIO on the lab's gateway. Gives its address on our loopback."""
    lab, server = servers.lab, conda.programs("2025.01.20.14.49.07", "minio-server") / "minio"
    settings = [f"MINIO_ROOT_USER={ACCESS}", f"MINIO_ROOT_PASSWORD={SECRET}", "MINIO_UPDATE=off", "MINIO_BROWSER=off"]
    lab.unit("s3").start(*lab.enter(), "env", f"HOME={lab.folder}", *settings, server, "server", lab.folder / "s3")
    eventually(lambda: "API:" in lab.unit("s3").log.read_text())
    address = f"127.0.0.1:{lab.publish('s3', [f'{lab.gateway}:9000'])}"
    minio.Minio(address, ACCESS, SECRET, secure=False).make_bucket("backups")
    return address


def archives(storage):
    client = minio.Minio(storage, ACCESS, SECRET, secure=False)
    return sorted(each.object_name for each in client.list_objects("backups", recursive=True))


def saved_word(stack):
    return base64.b64decode(Kube(stack).get("secret", "saved")["data"]["word"]).decode()


def test_archives_are_made_on_schedule_and_old_ones_go(stack, servers, storage):
    key = pyrage.x25519.Identity.generate()
    (stack.folder / "key.txt").write_text(f"# test only\n{key}\n")
    stack.config = servers.stack(stack, "1.34.3", NAMES)
    s3 = {"endpoint": f"http://{servers.lab.gateway}:9000", "bucket": "backups"}
    s3 |= {"accessKeyId": stack.secret(ACCESS), "secretAccessKey": stack.secret(SECRET)}
    stack.config["backup"] = {"recipients": str(key.to_public()), "interval": "1m", "keep": 1, "s3": s3}
    stack.up()
    Kube(stack)("create", "secret", "generic", "saved", "--from-literal=word=before-the-backup")
    earlier = eventually(lambda: archives(storage))
    eventually(lambda: len(now := archives(storage)) == 1 and now[0] > max(earlier), 180)
    assert json.loads(stack.slipway("status", "--wait", "--json").stdout)["newestBackupAgeSeconds"] < 90


def test_control_planes_that_renew_their_certificates_together_restart_one_at_a_time(stack, servers):
    hosts = [servers[name] for name in NAMES[:3]]

    def renew(host):
        # A window longer than the certificates' life stands for a year that has passed.
        host.run("sed", "-i", "s/^renew_before=.*/renew_before=40000000/", "/opt/slipway/bin/renew-certificates")
        host.run("systemctl", "start", "slipway-renew-certificates.service")
        host.run("sed", "-i", "s/^renew_before=.*/renew_before=1/", "/opt/slipway/bin/renew-certificates")
        starts = "for name in kube-apiserver kube-scheduler; do cut -d' ' -f22 /proc/$(pidof $name)/stat; done"
        return [int(ticks) for ticks in host.run("sh", "-c", starts).split()]

    with Kube(stack).writing("renewal") as writer, ThreadPoolExecutor() as threads:
        turns = sorted(threads.map(renew, hosts))
    assert all(first < last < following for (first, last), (following, _) in itertools.pairwise(turns))
    assert writer.longest_gap < 30


def test_a_damaged_archive_or_a_serving_cluster_is_refused(stack):
    stack.slipway("backup", "by-hand.age")
    whole = (stack.folder / "by-hand.age").read_bytes()
    assert whole.startswith(b"age-encryption.org/v1")
    (stack.folder / "cut.age").write_bytes(whole[:-100])
    assert "The archive is damaged" in stack.slipway("restore", "cut.age", "-i", "key.txt", "--yes", ok=False)
    assert "a restore would erase it" in stack.slipway("restore", "by-hand.age", "-i", "key.txt", "--yes", ok=False)
    assert saved_word(stack) == "before-the-backup"


def test_after_every_control_plane_is_destroyed_restore_brings_back_the_secret_and_the_worker(stack, servers, storage):
    servers.add("cp-4", "cp-5", "cp-6")
    worker = stack.config["nodes"]["worker-1"]
    stack.config["nodes"] = {"cp-1": servers.node("cp-4"), "cp-5": servers.node("cp-5"), "cp-6": servers.node("cp-6")}
    stack.config["nodes"]["worker-1"] = worker
    assert "slipway restore" in stack.preview(ok=False)

    for name in ("cp-1", "cp-2", "cp-3"):
        servers[name].destroy()
    stack.slipway("restore", "--identity", "key.txt", "--endpoint", f"http://{storage}", "--yes")
    assert saved_word(stack) == "before-the-backup"
    assert etcd_members(servers["cp-5"]) == ["cp-1", "cp-5", "cp-6"]
    assert sorted(Kube(stack).nodes()) == ["cp-1", "cp-5", "cp-6", "worker-1"]
    Kube(stack).prove()
    stack.assert_settled()
    stack.slipway("status", "--wait")
