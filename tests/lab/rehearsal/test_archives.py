"""Images from local archives reach the machines of a lab stack and of a fake cloud."""

import pathlib

import pytest

from slipway.errors import SlipwayError
from slipway.lab.rehearsal.addresses import Layout
from slipway.lab.rehearsal.translate import translate
from slipway.settings.core.stackfile import StackFile
from slipway.settings.load_balancer import KubeVip
from tests.support.image_archives import write
from tests.support.project import ROOT


def translated(example, *images):
    return translate(StackFile.load(ROOT / "examples" / example), Layout(), b"seed", images=images)


def test_offline_kube_vip_runs_if_both_its_images_are_given(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("a.tar", KubeVip().image, {})
    assert translated("load-balancer-kube-vip.yaml", pathlib.Path()).get("loadBalancer", "speaker") == "metallb"
    write("b.tar", KubeVip().cloud_provider_image, {})
    rehearsal = translated("load-balancer-kube-vip.yaml", pathlib.Path())
    assert rehearsal.get("loadBalancer", "speaker") == "kube-vip"
    assert rehearsal.get("lab", "images") == [str(tmp_path)]
    assert not rehearsal.builds_metallb


def test_the_machines_of_a_fake_cloud_ask_the_mirror_for_an_archives_registry(tmp_path):
    rehearsal = translated("metal.yaml", write(tmp_path / "a.tar", "r.test/app:v1", {}))
    assert rehearsal.site.images == [str(tmp_path / "a.tar")]
    assert rehearsal.get("cluster", "mirrors", "registries", "r.test") == {"url": f"http://{rehearsal.site.gateway}"}


def test_a_missing_archive_is_named(tmp_path):
    with pytest.raises(SlipwayError, match=r"--images: .*none\.tar does not exist"):
        translated("metal.yaml", tmp_path / "none.tar")
