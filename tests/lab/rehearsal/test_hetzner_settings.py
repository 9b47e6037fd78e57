"""What a rehearsal makes of a Hetzner stack's settings."""

import json

import hcloud
import pytest

from slipway.lab.fakes.hetzner.images import IMAGE
from slipway.lab.rehearsal import clouds, hetzner
from slipway.lab.rehearsal.addresses import Layout
from slipway.lab.rehearsal.translate import translate
from slipway.settings.core.stackfile import StackFile
from slipway.settings.hetzner import HetznerImages
from tests.lab.rehearsal.test_translate import checked
from tests.support import image_archives

REAL = {
    "cluster": {"version": "1.34.3", "externalEndpoint": "real-api.example.net"},
    "hetzner": {
        "token": "real" * 16,
        "location": "waw1",
        "networkZone": "eu-east",
        "size": "cax99",
        "image": "4711",
        "allowedNetworks": "203.0.113.7",
        "bastion": {"externalAddress": "real-jump.example.net"},
        "images": {"csiDriver": "real.example.net/driver:v1", "csiSidecars": "real.example.net:5000/storage/"},
    },
    "nodes": {"cp-1": {"role": "control-plane"}},
}


@pytest.fixture
def rehearsed(tmp_path):
    file = tmp_path / "stack.yaml"
    file.write_text(json.dumps({"config": {f"slipway:{name}": value for name, value in REAL.items()}}))
    yield lambda **options: translate(StackFile.load(file), Layout(), b"seed", **options)
    hetzner._UNTIL_EXIT.close()


def test_nothing_real_is_left_and_the_fake_sells_what_the_file_names(rehearsed, tmp_path):
    address = hetzner.connect(rewritten := rehearsed(), None, tmp_path)["HCLOUD_ENDPOINT"]
    assert "real" not in checked(rewritten).text
    settings = rewritten.settings.hetzner
    assert (settings.allowed_networks, address[:17]) == (["198.18.255.1/32", "203.0.113.7/32"], "http://127.0.0.1:")
    client = hcloud.Client(settings.token.get_secret_value(), api_endpoint=address)
    assert "waw1" in [each.location.name for each in client.server_types.get_by_name("cax99").locations]
    assert (client.images.get_by_id(4711).architecture, client.locations.get_by_name("waw1").network_zone) == (
        "arm",
        "eu-east",
    )


def test_no_rehearsal_can_call_the_real_api():
    variables = {name: value for each in clouds.adapters() for name, value in each.default_variables.items()}
    assert variables["HCLOUD_ENDPOINT"].startswith("http://127.0.0.1:")


def test_the_real_controller_runs_only_from_an_archive(rehearsed, tmp_path):
    archive = image_archives.write(tmp_path / "images.tar", real := HetznerImages().cloud_controller, {"a": b""})
    images = [rehearsed(images=given).get("hetzner", "images", "cloudController") for given in ([], [archive])]
    assert images == [IMAGE.name, real]
