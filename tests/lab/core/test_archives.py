"""Images from local archives, as containerd would ask the lab's mirror for them."""

import gzip
import http.server
import json
import runpy
import sys
import threading
import urllib.request
from urllib.error import HTTPError

import pytest

from slipway.errors import SlipwayError
from slipway.lab.core import archives, images, system
from slipway.lab.core.network import Lab
from slipway.settings.core import loader
from slipway.settings.lab import image_archives
from tests.support.image_archives import Layout, config_of, digest_of, tar_of, write

NAME, FILES = "quay.io/team/app:v1", {"app": b"program"}


@pytest.fixture
def pull(tmp_path, monkeypatch):
    """Serves some archives, and returns the layers of one image, with their media types."""
    monkeypatch.setenv("SLIPWAY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(system, "LABS", tmp_path)
    (lab := Lab("lab")).folder.mkdir()
    monkeypatch.setattr(sys, "argv", ["", str(lab.folder / "shelves")])
    handler = runpy.run_module("slipway.lab.core.mirror_server")["Handler"]

    def run(*paths, registry="quay.io", name="team/app", reference="v1"):
        def get(kind, wanted):
            url = f"http://127.0.0.1:{server.server_port}/v2/{name}/{kind}/{wanted}?ns={registry}"
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
                content = answer.read()
                assert answer.headers["Docker-Content-Digest"] == digest_of(content)
                return content

        archives.serve(lab, list(map(str, paths)), print)
        manifest = json.loads(get("manifests", reference))
        if "manifests" in manifest:
            manifest = json.loads(get("manifests", manifest["manifests"][-1]["digest"]))
        assert json.loads(get("blobs", manifest["config"]["digest"]))["os"] == "linux"
        return [(each["mediaType"].partition(".v1.")[2], get("blobs", each["digest"])) for each in manifest["layers"]]

    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield run
        server.shutdown()


def saved(path, files, mode="w"):
    path.write_bytes(tar_of(files, mode))
    return path


def old_docker(names, layer, **config):
    entry = {"Config": "c.json", "RepoTags": names, "Layers": ["1/layer.tar"]}
    config = config_of([tar_of(FILES)], **config)
    return {"manifest.json": json.dumps([entry]).encode(), "c.json": config, "1/layer.tar": layer}


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:xz", "folder"])
def test_an_oci_layout_is_served_by_tag_and_by_digest(pull, tmp_path, mode):
    layout = Layout()
    files = layout.named(NAME, image := layout.image(FILES), "org.opencontainers.image.ref.name")
    (folder := tmp_path / "my images").mkdir()
    if mode == "folder":
        for name, content in files.items():
            (folder / "app" / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / "app" / name).write_bytes(content)
    else:
        saved(folder / "app.tar", {f"./{name}": content for name, content in files.items()}, mode)
    (folder / "._app.tar").write_text("macOS leaves these")
    assert pull(folder) == pull(folder, reference=image["digest"]) == [("tar", tar_of(FILES))]


def test_an_index_needs_only_this_platform(pull, tmp_path):
    layout = Layout()
    absent = {"digest": digest_of(b""), "platform": {"os": "linux", "architecture": "s390x"}}
    ours = layout.image(FILES) | {"platform": {"os": "linux", "architecture": images.ARCHITECTURE}}
    index = layout.blob({"manifests": [absent, ours]}, "index.v1+json")
    assert pull(saved(tmp_path / "a.tar", layout.named(NAME, index))) == [("tar", tar_of(FILES))]


@pytest.mark.parametrize(
    ("kind", "layer"), [("tar", tar_of(FILES)), ("tar+gzip", gzip.compress(tar_of(FILES)))], ids=["plain", "gzip"]
)
def test_an_archive_of_an_older_docker_is_served(pull, tmp_path, kind, layer):
    archive = saved(tmp_path / "a.tar", old_docker(["nginx:v1"], layer))
    assert pull(archive, registry="docker.io", name="library/nginx") == [(kind, layer)]


def test_an_image_belongs_to_its_registry_and_goes_with_its_archive(pull, tmp_path):
    quay = write(tmp_path / "a.tar", NAME, FILES)
    other = write(tmp_path / "b.tar", "r.test:5000/team/app:v1", {"app": b"other"})
    assert pull(quay, other) != pull(quay, other, registry="r.test:5000")
    with pytest.raises(HTTPError, match="404"):
        pull(other)


def test_a_changed_archive_changes_the_digest(tmp_path):
    digests = [
        image_archives.digest([write(tmp_path / f"{n}.tar", NAME, {"a": c})]) for n, c in enumerate([b"1", b"1", b"2"])
    ]
    assert digests[0] == digests[1] != digests[2]


def test_a_damaged_or_foreign_image_is_refused(pull, tmp_path):
    layout = Layout()
    files = layout.named(NAME, layout.image(FILES))
    files[f"blobs/{digest_of(tar_of(FILES)).replace(':', '/')}"] = b"damaged"
    with pytest.raises(SlipwayError, match=r"app:v1 in .*a\.tar is damaged"):
        pull(saved(tmp_path / "a.tar", files))
    with pytest.raises(SlipwayError, match="--platform linux/"):
        pull(write(tmp_path / "b.tar", NAME, FILES, architecture="s390x"))
    with pytest.raises(SlipwayError, match="--platform linux/"):
        pull(saved(tmp_path / "c.tar", old_docker([NAME], b"", architecture="s390x")))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "does not exist"),
        (b"text", "is not an archive of images"),
        (tar_of(old_docker([NAME], bytes(9000)))[:5000], "is cut short"),
        (tar_of(old_docker(None, b"")), "no image with a name"),
        (tar_of(old_docker(["quay.io/../../app:v1"], b"")), "not the name of an image"),
    ],
    ids=["missing", "text", "short", "nameless", "path"],
)
def test_validation_says_what_is_wrong_with_an_archive(tmp_path, content, message):
    if content:
        (tmp_path / "a.tar").write_bytes(content)
    sections = {"lab": {"images": str(tmp_path / "a.tar")}, "cluster": {"version": "1.34.3"}}
    with pytest.raises(Exception, match=rf"lab\.images.*{message}"):
        loader.read(sections | {"nodes": {"cp": {"role": "control-plane"}}}).require()
