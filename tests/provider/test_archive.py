import hashlib
import io
import json
import random
import tarfile

import asyncssh
import pyrage
import pytest

from slipway.errors import SlipwayError
from slipway.provider import archive, bundles
from slipway.settings.cluster import Cluster

SETTINGS = Cluster(version="1.34.3")
KEY = pyrage.x25519.Identity.generate()


def sealed(folder, recipient=None, **changes):
    """An archive of made-up contents."""
    about = {"format": 1, "created": "now", "version": "1.34.1", "cluster": json.loads(bundles.about("c", SETTINGS))}
    files = dict.fromkeys(archive.CONTENTS, b"x") | {
        "manifest.json": json.dumps(about).encode(),
        "etcd.db": b"data" + hashlib.sha256(b"data").digest(),
    }
    with tarfile.open(folder / "made.tar.gz", "w:gz") as tar:
        for name, content in (files | changes).items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content or b"")
            if content is not None:
                tar.addfile(entry, io.BytesIO(content))
    archive.encrypt(folder / "made.tar.gz", folder / "a.age", archive.recipients([recipient or str(KEY.to_public())]))
    (folder / "key").write_text(f"# a comment\r\n{KEY}\r\n")
    return folder / "a.age", folder / "key", folder / "plain"


def test_an_age_key_or_an_ssh_key_opens_an_archive_and_no_other_does(tmp_path):
    assert archive.unpack(*sealed(tmp_path)).cluster.id == "c"
    ssh = asyncssh.generate_private_key("ssh-ed25519")
    source, key, plain = sealed(tmp_path, ssh.export_public_key().decode())
    with pytest.raises(SlipwayError, match="does not open this archive"):
        archive.unpack(source, key, plain)
    with pytest.raises(SlipwayError, match="--identity"):
        archive.unpack(source, None, plain)
    ssh.write_private_key(key)
    assert archive.unpack(source, key, plain).version == "1.34.1"


def test_any_flipped_byte_or_cut_is_refused(tmp_path):
    source, key, plain = sealed(tmp_path)
    whole, rng = source.read_bytes(), random.Random(1)
    for at in rng.sample(range(len(whole)), 40):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            source.write_bytes(damaged)
            with pytest.raises(SlipwayError):
                archive.unpack(source, key, plain)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"etcd.db": b"data" + bytes(32)}, "does not match its checksum"),
        ({"pki/ca.key": None}, "expected files"),
        ({"pki/../../shadow": b"x"}, "expected files"),
        ({"manifest.json": b'{"format": 2}'}, "a newer Slipway"),
        ({"manifest.json": b"{"}, "damaged"),
    ],
)
def test_wrong_contents_are_refused(tmp_path, changes, words):
    with pytest.raises(SlipwayError, match=words):
        archive.unpack(*sealed(tmp_path, **changes))


@pytest.mark.parametrize(
    ("cluster_id", "settings", "words"),
    [
        ("d", {}, "another cluster"),
        ("c", {"version": "1.35.0"}, "Set cluster.version to 1.34.1"),
        ("c", {"pod_cidr": "10.1.0.0/16"}, "podCidr"),
    ],
)
def test_an_archive_must_fit_the_stack(tmp_path, cluster_id, settings, words):
    about = archive.unpack(*sealed(tmp_path))
    archive.check_fit(about, "c", SETTINGS)
    with pytest.raises(SlipwayError, match=words):
        archive.check_fit(about, cluster_id, SETTINGS.model_copy(update=settings))
