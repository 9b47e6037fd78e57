"""The fake Metal's DNS, metadata service and HTTPS, in a lab's namespace without machines."""

import json
import socketserver
import threading

import pytest

from slipway.lab.core import archives, system, upstream
from slipway.lab.core.network import Lab
from slipway.lab.fakes.metal import api
from slipway.lab.fakes.metal.account import Account
from slipway.lab.fakes.metal.site import API_HOST, HOSTS, METADATA_HOST, Site
from tests.support import image_archives
from tests.support.fakes.metal import Paper

pytestmark = pytest.mark.lab


@pytest.fixture
def lab():
    yield (made := Lab.create("10.250.0.0/24", print))
    made.destroy()


def test_a_device_gets_its_own_user_data_and_the_api_by_https(lab):
    site = Site(lab)
    device = {"ip_addresses": [{"address": lab.gateway}], "userdata": "mine"}
    site.state_file.write_text(json.dumps({"devices": {"a": device}}))
    site.serve_names()

    def ask(host, path, *options):
        near = ["--noproxy", "*", "--cacert", site.certificate, "--resolve", f"{host}:443:{HOSTS[host]}"]
        return system.run(*lab.enter(), "curl", "--silent", *near, *options, f"https://{host}{path}")

    assert ask(METADATA_HOST, "/userdata", "--interface", lab.gateway) == "mine"
    assert "404" in ask(METADATA_HOST, "/userdata")
    handler = api.handler(Account(Paper(), {}, lambda _: None), lambda: "key")
    with socketserver.UnixStreamServer(str(site.socket), handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        body = json.dumps({"name": "x"}) + " " * 100_000  # as long as user data is
        assert json.loads(ask(API_HOST, "/metal/v1/projects", "-H", "X-Auth-Token: key", "--json", body))["name"] == "x"


def test_an_archived_image_gets_one_more_layer(lab, tmp_path):
    archive = image_archives.write(tmp_path / "a.tar", "registry.test/app:v1", {"app": b"program"})
    archives.serve(lab, [archive], print)
    archives.add_files(lab, "registry.test/app:v1", {"etc/ssl/certs/lab.crt": b"planted"})

    def blob(digest):
        return (upstream.store() / "blobs" / digest).read_bytes()

    manifest = json.loads(blob((lab.folder / "archives/archived/registry.test/app/v1").read_text()))
    layers = [each["digest"] for each in manifest["layers"]]
    assert json.loads(blob(manifest["config"]["digest"]))["rootfs"]["diff_ids"] == layers
    assert [b"planted" in blob(layer) for layer in layers] == [False, True]
