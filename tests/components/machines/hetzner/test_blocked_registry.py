"""registry.k8s.io answers 403 to some of Hetzner's addresses."""

from types import SimpleNamespace

import pytest

from slipway.provider.kubeadm.decide.preflight import mirrors
from tests.support.bash_host import Host

pytestmark = pytest.mark.host


@pytest.mark.parametrize(
    ("url", "cause", "remedy"),
    [
        ("https://registry.k8s.io/v2/x", "blocks this host's public address", "mirror as registry.k8s.io in cluster"),
        ("https://dl.k8s.io/release/x", "blocks this host's public address", "mirror as cluster.mirrors.kubernetes"),
        ("https://mirror.test/v2/x?ns=registry.k8s.io", "needs a login (403)", "Check a.setting"),
    ],
)
def test_pitfall_6_the_check_names_a_blocked_address_and_offers_a_mirror(url, cause, remedy):
    request = mirrors.Request("the image", url, "a.setting")
    why, answered = mirrors.failures([request], "0 0 403 ")[request]
    spec, facts = SimpleNamespace(name="cp-1", version="1.34.3"), SimpleNamespace(fetched=[])
    problem = mirrors.problem(spec, facts, request, why, is_certain=answered)
    assert (cause in problem.cause, remedy in problem.remedy, problem.warning) == (True, True, False)


@pytest.mark.parametrize(
    ("server", "is_blocked"),
    [("registry.k8s.io", True), ("europe-west3-docker.pkg.dev", True), ("mirror.test", False)],
)
def test_pitfall_6_a_pull_names_a_blocked_address_and_offers_a_mirror(tmp_path, server, is_blocked):
    host = Host(tmp_path)
    refusal = f"ctr: unexpected status from HEAD request to https://{server}/v2/pause/manifests/3.10: 403 Forbidden"
    host.program("ctr", f'[[ $* != *--hosts-dir* ]] || {{ echo "{refusal}" >&2; exit 1; }}')
    values = {"images": ["registry.k8s.io/pause:3.10"], "etcd_image": "", "patience": 15}
    said = host.run("images", values | dict.fromkeys(["proxy_http", "proxy_https", "proxy_bypass"], ""), ok=False)
    assert ("blocks this host's public address" in said and "Name a mirror" in said) == is_blocked
    assert ("refuses the login" in said) != is_blocked
