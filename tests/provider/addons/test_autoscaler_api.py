"""The join token's rotation and a pool's removal, on a real API server. The rotation's script runs in a real bash."""

import asyncio
import json
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from slipway.contract.autoscaler import (
    TOKEN_PLACEHOLDER,
    TOKEN_SECRET,
    NodePoolSpec,
    PoolRosterSpec,
    TokenRotationSpec,
    TokenRotationState,
)
from slipway.errors import SlipwayError, UnreachableError
from slipway.host import shell
from slipway.host.files import join_token
from slipway.lab.core import conda
from slipway.provider.addons.autoscaler.node_pool import NodePool
from slipway.provider.addons.autoscaler.pool_roster import PoolRoster
from slipway.provider.addons.autoscaler.token_rotation import TokenRotation
from slipway.provider.kubeadm.act import api as apis
from slipway.settings.versions import LAB_VERSION
from tests.support.apiserver import ApiServer, eventually
from tests.support.fakes.metal import decoded

SYSTEM = "--namespace=kube-system"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with ApiServer(tmp_path_factory.mktemp("api"), flags={"enable-bootstrap-token-auth": "true"}) as server:
        yield server


class ControlPlane:
    """Runs the scripts that use the API on this computer, and records those that change a host."""

    def __init__(self, api, name):
        self.api, self.name, self.timer = api, name, None
        (api.folder / "manifest").write_text(f"kube-apiserver.advertise-address.endpoint: 127.0.0.1:{api.port}")

    def bash(self, text):
        places = {
            "/opt/slipway/bin:": f"{conda.kubernetes(LAB_VERSION)}:",
            "/etc/kubernetes/admin.conf": self.api.kubeconfig,
            "/etc/kubernetes/manifests/kube-apiserver.yaml": self.api.folder / "manifest",
            "/run/slipway": self.api.folder,
        }
        for theirs, ours in places.items():
            text = text.replace(theirs, str(ours))
        done = subprocess.run(["bash", "-s"], input=text, text=True, capture_output=True)
        if done.returncode:
            raise SlipwayError(done.stderr)
        return done.stdout

    async def run(self, script, limit=None, **values):
        if self.name == "dead":
            raise UnreachableError("no answer")
        if script in ("files", "remove-unit"):
            self.timer = values.get("contents", [None])[0]
            return ""
        return self.bash(shell.compose(script, values))


def current(api):
    held = decoded(api.get("secret", "cluster-autoscaler-join-token", "kube-system"))
    return f"{held['BOOTSTRAP_TOKEN_ID']}.{held['BOOTSTRAP_TOKEN_SECRET']}"


def groups_of(api, token):
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token}}
    answer = api.kubectl("create", "--raw=/apis/authentication.k8s.io/v1/tokenreviews", "-f-", stdin=json.dumps(review))
    return json.loads(answer)["status"].get("user", {}).get("groups", [])


def expire(api, token, hours):
    patch = {"stringData": {"expiration": f"{datetime.now(UTC) + timedelta(hours=hours):%FT%TZ}"}}
    api.kubectl("patch", "secret", f"bootstrap-token-{token[:6]}", SYSTEM, f"--patch={json.dumps(patch)}")


def test_a_token_is_issued_rotated_published_revoked_and_removed(api, op, tmp_path, monkeypatch):
    hosts = {name: ControlPlane(api, name) for name in ("cp-1", "dead")}
    leader, vault, handler = hosts["cp-1"], tmp_path / "vault", TokenRotation()
    monkeypatch.setattr(op, "remote", lambda name, access: hosts[name])
    monkeypatch.setattr(apis, "find", lambda *_, **__: asyncio.sleep(0, apis.Api(leader, "")))
    api.kubectl("create", "deployment", "cluster-autoscaler", SYSTEM, "--image=none", "--replicas=0")
    spec = TokenRotationSpec(
        cluster_id="id",
        control_planes={name: {"login": {"address": "192.0.2.1"}} for name in hosts},
        joins={},
        restart=True,
        publish=f'test ! -e {tmp_path}/outage && echo "$token" >>{vault}',
    )

    def drift():
        return asyncio.run(handler.read(op, spec, TokenRotationState())).drift

    assert "dead could not be given the timer" in asyncio.run(handler.create(op, spec)).drift
    first = current(api)
    expires = decoded(api.get("secret", f"bootstrap-token-{first[:6]}", "kube-system"))["expiration"]
    assert round((datetime.fromisoformat(expires) - datetime.now(UTC)) / timedelta(hours=1)) == 24
    eventually(lambda: "system:bootstrappers:kubeadm:default-node-token" in groups_of(api, first))
    leader.bash(leader.timer)
    assert (current(api), vault.read_text().split(), drift()) == (first, [first], None)

    # Half a day later, while the cloud is down. The next try publishes the same new token.
    expire(api, first, hours=10)
    assert drift() == "the join token is overdue for rotation"
    (tmp_path / "outage").touch()
    with pytest.raises(SlipwayError):
        leader.bash(leader.timer)
    second = current(api)
    assert drift() == "the current join token has not reached the cloud"
    (tmp_path / "outage").unlink()
    leader.bash(leader.timer)
    assert (vault.read_text().split(), bool(groups_of(api, first))) == ([first, second], True)
    template = api.get("deployment", "cluster-autoscaler", "kube-system")["spec"]["template"]
    assert template["metadata"]["annotations"] == {join_token.LABEL: second[:6]}

    asyncio.run(handler.update(op, spec.model_copy(update={"revision": 2}), TokenRotationState(), spec))
    third, timer = current(api), leader.timer
    assert vault.read_text().split() == [first, second, third]
    eventually(lambda: [bool(groups_of(api, token)) for token in (first, second, third)] == [False, False, True])

    asyncio.run(handler.delete(op, spec, TokenRotationState()))
    leader.bash(timer)  # as the control plane that was down would
    assert (leader.timer, api.get("secrets"), drift()) == (None, [], "there is no join token")


def test_a_configuration_gets_each_new_token_and_each_edit(api, op, monkeypatch):
    leader, handler = ControlPlane(api, "cp-1"), TokenRotation()
    monkeypatch.setattr(op, "remote", lambda name, access: leader)
    monkeypatch.setattr(apis, "find", lambda *_, **__: asyncio.sleep(0, apis.Api(leader, "")))
    # It is larger than one argument of a command may be.
    config = json.dumps(dict.fromkeys("abcde", f"token={TOKEN_PLACEHOLDER} & '$HOME' \\ {'x' * 30000}"))
    spec = TokenRotationSpec(
        cluster_id="id", control_planes={"cp-1": {"login": {"address": "192.0.2.1"}}}, joins={}, config=config
    )

    def stored():
        return decoded(api.get("secret", TOKEN_SECRET, "kube-system"))["cloud-config"]

    asyncio.run(handler.create(op, spec))
    first = current(api)
    assert stored() == config.replace(TOKEN_PLACEHOLDER, first)
    expire(api, first, hours=10)
    leader.bash(leader.timer)
    second = current(api)
    assert stored() == config.replace(TOKEN_PLACEHOLDER, second) != config.replace(TOKEN_PLACEHOLDER, first)
    edited = spec.model_copy(update={"config": f"now {TOKEN_PLACEHOLDER}"})
    asyncio.run(handler.update(op, edited, TokenRotationState(), spec))
    assert stored() == f"now {second}"
    asyncio.run(handler.delete(op, edited, TokenRotationState()))
    assert api.get("secrets") == []


def test_no_node_of_a_removed_pool_is_left_for_the_autoscaler_to_fail_on(api, op):
    access = {"kubeconfig": api.kubectl("config", "view", "--flatten"), "cluster_id": "id", "ignore_label": "fixed"}

    def add(name, pool, **labels):
        api.add_node(name, labels={"slipway/node-pool": pool, **labels})

    def roster(*pools):
        asyncio.run(PoolRoster().create(op, PoolRosterSpec(**access, pools=pools, blocks_metadata=True)))
        marked = [node for node in api.get("nodes") if "fixed" in node["metadata"]["labels"]]
        assert marked == [node for node in api.get("nodes") if node["spec"].get("unschedulable")]
        return [node["metadata"]["name"] for node in marked]

    api.add_node("cp-1", control_plane=True)
    add("burst-a", "burst", **{"slipway/metadata-blocked": "true"})
    add("old-a", "old")
    add("worker-1", "old")
    api.kubectl("annotate", "node", "worker-1", 'slipway/owned={"labels": ["slipway/node-pool"]}')
    assert (roster("burst"), op.warnings) == (["old-a"], [])
    assert roster("burst", "old") == []
    assert [text.partition(" can ")[0] for text in op.warnings] == ["Pods on old-a"]

    async def join_late(name):
        if name == "draining old-a":
            add("old-b", "old")

    op.step = join_late
    asyncio.run(NodePool().delete(op, NodePoolSpec(**access, name="old", version="1.34.3"), None))
    assert [node["metadata"]["name"] for node in api.get("nodes")] == ["burst-a", "cp-1", "worker-1"]

    add("burst-z2-a", "burst")
    asyncio.run(NodePool().delete(op, NodePoolSpec(**access, name="burst", name_prefix="burst-z2-", version="1"), None))
    assert [node["metadata"]["name"] for node in api.get("nodes")] == ["burst-a", "cp-1", "worker-1"]
