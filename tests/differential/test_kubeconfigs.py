"""Kubeconfigs beside the real kubectl: a fake API server and its proxies see the same request from both.

The name `api.invalid` is known only to the proxies, which lead to the fake.
"""

import json
import os
import random
import subprocess

import pytest

from slipway.components.cluster import kubeconfig
from slipway.errors import SlipwayError
from slipway.lab.core import conda
from slipway.provider.addons import kube_credentials, kube_transport
from slipway.provider.addons.kube import Kube, RefusedError
from slipway.settings.kubeconfig import Kubeconfig
from slipway.settings.versions import LAB_VERSION
from tests.differential import generated
from tests.support.fakes.echo_api import EchoSite

pytestmark = pytest.mark.filterwarnings("ignore:Unverified HTTPS request")

V1 = "client.authentication.k8s.io/v1"
HELPER = """\
#!/bin/sh
echo >>"$0.runs"
printf %s "$KUBERNETES_EXEC_INFO" >"$0.asked"
[ -z "$WORDS" ] || { echo "$WORDS" >&2; exit 3; }
printf '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": %s}' "$1"
"""
FILE = """\
apiVersion: v1
kind: Config
current-context: it
contexts: [{{name: it, context: {{cluster: it{user}}}}}]
clusters:
  - name: it
    cluster: {{{cluster}}}
users:
  - name: it
    user: {{{credentials}}}
"""
CA = "certificate-authority: server.crt"
DIRECT = f"server: 'https://127.0.0.1:@api', {CA}"
FAR = f"server: 'https://api.invalid:6443', {CA}"


def helper(status, more=""):
    return f"exec: {{apiVersion: {V1}, command: ./login, interactiveMode: Never, args: ['{json.dumps(status)}']{more}}}"


CLUSTERS = {
    "direct": DIRECT,
    "path": f"server: 'https://127.0.0.1:@api/k8s/clusters/a/', {CA}",
    "unverified": "server: 'https://127.0.0.1:@api', insecure-skip-tls-verify: yes",
    "server name": f"{DIRECT}, tls-server-name: api.invalid",
    "plain": "server: 'http://127.0.0.1:@plain'",
    "no scheme": "server: '127.0.0.1:@plain'",
    "proxy": f"{FAR}, proxy-url: 'http://me:p%40ss@127.0.0.1:@http'",
    "proxy with TLS": f"{FAR}, proxy-url: 'https://127.0.0.1:@https'",
    "proxy to its own loopback": f"{DIRECT}, proxy-url: 'http://127.0.0.1:@http'",
    "socks": f"{FAR}, proxy-url: 'socks5://127.0.0.1:@socks'",
    "socks with a login": f"{DIRECT}, tls-server-name: api.invalid, proxy-url: 'socks5://me:p%40ss@127.0.0.1:@socks'",
}
USERS = {
    "token": "token: old, token: abc",
    "token file": "token: old, tokenFile: token",
    "certificate": "client-certificate: client.crt, client-key: client.key",
    "password": "username: me, password: 'p:é'",
    "helper": helper({"token": "issued"}, ", env: null"),
    "token before helper": f"token: own, {helper({'token': 'issued'})}",
    "oidc": "auth-provider: {name: oidc, config: {client-id: a, idp-issuer-url: 'https://127.0.0.1:@api', "
    "id-token: e30.eyJleHAiOiA5OTk5OTk5OTk5fQ.c2ln}}",
    "impersonation": "token: a, as: zoë, as-uid: '7', as-groups: [b, 'c, d'], as-user-extra: {example.net/e: [f, g]}",
    "none": None,
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with EchoSite(folder := tmp_path_factory.mktemp("kube")) as made:
        (folder / "token").write_text("from-a-file\n")
        (folder / "login").write_text(HELPER)
        (folder / "login").chmod(0o755)
        yield made


@pytest.fixture(autouse=True)
def isolated(site, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(site.folder))
    monkeypatch.setattr(kube_credentials, "_issued", {})


def write(site, cluster, credentials):
    text = FILE.format(cluster=cluster, credentials=credentials or "", user=", user: it" if credentials else "")
    for name in sorted(site.ports, reverse=True):
        text = text.replace(f"@{name}", str(site.ports[name]))
    (site.folder / "config").write_text(text)


def kubectl(site):
    """What the servers saw, or the error."""
    site.proxied.clear()
    command = [conda.kubectl(LAB_VERSION), f"--kubeconfig={site.folder}/config", "get", "--raw", "/echo"]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    return done.stderr if done.returncode else (json.loads(done.stdout), set(site.proxied))


def client(site):
    return Kube(kubeconfig.load(Kubeconfig(file=str(site.folder / "config"))))


def slipway(site):
    site.proxied.clear()
    with client(site) as api:
        return api.call("GET", "/echo"), set(site.proxied)


def _mixtures():
    chance = random.Random(generated.SEED)
    pairs = [(cluster, "token") for cluster in CLUSTERS] + [("direct", user) for user in USERS]
    return list(dict.fromkeys(pairs + [(chance.choice([*CLUSTERS]), chance.choice([*USERS])) for _ in range(15)]))


@pytest.mark.parametrize(("cluster", "user"), _mixtures())
def test_the_servers_see_the_same(site, cluster, user):
    # Without credentials kubectl asks for a password, unless the server is plain.
    write(site, CLUSTERS["plain" if user == "none" else cluster], USERS[user])
    assert slipway(site) == kubectl(site)


@pytest.mark.parametrize("variables", [{"HTTPS_PROXY": "http://"}, {"https_proxy": ""}])
def test_a_proxy_of_the_environment_serves_all_but_loopback(site, monkeypatch, variables):
    for name, scheme in variables.items():
        monkeypatch.setenv(name, f"{scheme}127.0.0.1:{site.ports['http']}")
    for cluster, is_proxied in ((FAR, True), (DIRECT, False)):
        write(site, cluster, "token: a")
        assert (seen := slipway(site)) == kubectl(site)
        assert bool(seen[1]) == is_proxied


def test_no_proxy_does_not_apply_to_the_kubeconfigs_own(site, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    write(site, CLUSTERS["proxy to its own loopback"], "token: a")
    assert (seen := slipway(site)) == kubectl(site)
    assert seen[1]


def test_no_proxy_takes_names_domains_ports_and_networks(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "proxy")
    monkeypatch.setenv("no_proxy", "a.test, .b.test,*.c.test,d.test:6443,192.0.2.0/24,")
    direct = ["a.test", "x.a.test", "x.b.test", "x.c.test", "d.test:6443", "192.0.2.9:6443", "localhost", "[::1]"]
    proxied = ["xa.test", "b.test", "c.test", "d.test", "198.51.100.1"]
    assert [host for host in direct + proxied if kube_transport.environment_proxy(f"https://{host}")] == proxied


def test_a_helper_is_asked_alike_and_may_issue_a_certificate(site):
    pair = {"clientCertificateData": "client.crt", "clientKeyData": "client.key"}
    status = {key: (site.folder / name).read_text() for key, name in pair.items()}
    extension = "extensions: [{name: client.authentication.k8s.io/exec, extension: {audience: a}}]"
    write(site, f"{CLUSTERS['proxy']}, {extension}", helper(status, ", provideClusterInfo: true"))
    ours, theirs = [(ask(site), json.loads((site.folder / "login.asked").read_text())) for ask in (slipway, kubectl)]
    assert ours == theirs
    assert ours[0][0]["certificate"] == "client"


@pytest.mark.parametrize(
    ("cluster", "user", "words"),
    [
        (DIRECT, helper({}, ", env: [{name: WORDS, value: run cloud login}]"), "run cloud login"),
        (DIRECT, helper({}, ", installHint: get it from us").replace("./login", "no-such-helper"), "get it from us"),
        (DIRECT, helper({}), "token|ExecCredential"),
        (DIRECT, helper({"token": "a"}).replace("Never", "Always"), "terminal"),
        (f"{DIRECT}, tls-server-name: other.invalid", "token: a", "other.invalid"),
        (DIRECT.replace("server.crt", "client.crt"), "token: a", "certificate"),
        (f"{DIRECT}, proxy-url: 'ftp://127.0.0.1:@http'", "token: a", "socks5"),
    ],
)
def test_both_fail_with_the_cause(site, cluster, user, words):
    write(site, cluster, user)
    with pytest.raises(SlipwayError, match=words):
        slipway(site)
    assert any(each in kubectl(site) for each in words.split("|"))


@pytest.mark.parametrize(
    ("status", "runs"),
    [({"token": "a"}, 1), ({"token": "a", "expirationTimestamp": "2020-01-01T00:00:00Z"}, 3), ({"token": "stale"}, 3)],
)
def test_a_helper_runs_again_only_when_its_token_has_expired_or_is_refused(site, status, runs):
    write(site, DIRECT, helper(status))
    (site.folder / "login.runs").write_text("")
    with client(site) as first, client(site) as second:
        for api in (first, first, second):
            try:
                api.call("GET", "/echo")
            except RefusedError:
                assert status["token"] == "stale"
    assert (site.folder / "login.runs").read_text() == "\n" * runs


def expired_oidc(site, more):
    config = "client-id: a, idp-issuer-url: 'https://127.0.0.1:@issuer', id-token: e30.eyJleHAiOiAxfQ.b2xk"
    more = more.replace("CA", f"idp-certificate-authority: {site.folder}/server.crt")
    write(site, DIRECT, f"auth-provider: {{name: oidc, config: {{{config}, {more}}}}}")
    site.renewals.clear()


@pytest.mark.parametrize("secret", ["", ", client-secret: s+t"])
def test_an_expired_oidc_token_is_renewed_alike_and_once(site, secret):
    expired_oidc(site, f"CA, refresh-token: good{secret}")
    ours = slipway(site)
    assert slipway(site) == ours
    asked = site.renewals.copy()
    site.renewals.clear()
    assert (ours, asked) == (kubectl(site), site.renewals)


@pytest.mark.parametrize(
    ("more", "words"),
    [("refresh-token: good", "certificate"), ("CA, refresh-token: used", "400"), ("CA", "refresh-token")],
)
def test_neither_renews_with_an_unknown_issuer_or_without_a_valid_refresh_token(site, more, words):
    expired_oidc(site, more)
    with pytest.raises(SlipwayError, match=words):
        slipway(site)
    assert isinstance(kubectl(site), str)


def test_a_helper_that_hangs_is_ended_and_its_words_show(site, monkeypatch):
    monkeypatch.setattr(kube_credentials, "_HELPER_SECONDS", 1)
    write(site, DIRECT, f"exec: {{apiVersion: {V1}, command: sh, args: [-c, 'echo open the page >&2; exec sleep 9']}}")
    with pytest.raises(SlipwayError, match="did not finish in 1 s: open the page"):
        slipway(site)


def test_a_program_that_a_helper_leaves_running_is_not_waited_for(site, monkeypatch):
    monkeypatch.setattr(kube_credentials, "_HELPER_SECONDS", 4)
    (site.folder / "opener").write_text(HELPER + "sleep 6 >/dev/null &\n")
    (site.folder / "opener").chmod(0o755)
    write(site, DIRECT, helper({"token": "issued"}).replace("./login", "./opener"))
    assert slipway(site)[0]["headers"] == [["authorization", "Bearer issued"]]
