"""The real cluster autoscaler against the lab's fake Metal. Its image comes from a local archive."""

import json
import os
import time
from datetime import UTC, datetime, timedelta

import pytest

from slipway.errors import SlipwayError
from slipway.lab.fakes.metal.images import IMAGE
from slipway.lab.fakes.metal.site import HOSTS, METADATA_HOST
from slipway.settings.autoscaler import Autoscaler
from slipway.settings.lab import image_archives
from slipway.settings.versions import LAB_VERSION
from tests.lab.rehearsal.on_metal import OnMetal
from tests.support.fakes.metal import decoded
from tests.support.project import eventually

FOLDER, REAL = os.environ.get("SLIPWAY_TEST_IMAGES"), Autoscaler().image_for(LAB_VERSION)
pytestmark = [
    pytest.mark.lab,
    pytest.mark.slow,
    pytest.mark.skipif(
        not (FOLDER and REAL in image_archives.find([FOLDER])),
        reason=f"set SLIPWAY_TEST_IMAGES to a folder with an archive of {REAL}",
    ),
]
SYSTEM = "--namespace=kube-system"
# The address is the fake's, which exists only inside the lab.
READ_USER_DATA = ["/usr/bin/curl", "--silent", "--insecure", "--max-time", "4", f"https://{METADATA_HOST}/userdata"]
READ_USER_DATA += ["--noproxy", "*", "--resolve", f"{METADATA_HOST}:443:{HOSTS[METADATA_HOST]}"]


class Scaled(OnMetal):
    def create(self, kind, name, spec, api="v1"):
        document = {"apiVersion": api, "kind": kind, "metadata": {"name": name, "labels": {"app": name}}, "spec": spec}
        self.kubectl("create", "--validate=false", "-f", "-", stdin=json.dumps(document))

    def start_pod(self, name, **spec):
        container = {"name": "main", "image": IMAGE.name, "command": ["sleep", "infinity"]}
        self.create("Pod", name, {"containers": [container], "terminationGracePeriodSeconds": 1, **spec})

    def node_of(self, pod):
        """Waits until the pod runs."""
        eventually(lambda: self.get("pod", pod)["status"]["phase"] == "Running", 300, 3)
        return self.get("pod", pod)["spec"]["nodeName"]

    def reads_user_data(self, pod):
        try:
            self.kubectl("exec", pod, "--", *READ_USER_DATA, "--fail")
        except SlipwayError as error:
            assert "exit code 28" in str(error)  # noqa: PT017 (its packets are dropped, so curl times out)
            return False
        return True

    @property
    def token(self):
        held = decoded(self.get("secret", "cluster-autoscaler-join-token", SYSTEM))
        return f"{held['BOOTSTRAP_TOKEN_ID']}.{held['BOOTSTRAP_TOKEN_SECRET']}"

    def accepts(self, token):
        ask = 'curl -sk --noproxy "*" -o /dev/null -w "%{http_code}" -H @- https://127.0.0.1:6443/api'
        return self.machine("cp-1").run("sh", "-c", ask, stdin=f"Authorization: Bearer {token}") == "200"

    @property
    def devices(self):
        return {each["hostname"]: each for each in self.records("devices")}


def the_timer_rotates_the_token(lab):
    first, leader = lab.token, lab.machine("cp-1")
    assert leader.run("systemctl", "is-active", "slipway-rotate-join-token.timer").strip() == "active"
    soon = (datetime.now(UTC) + timedelta(hours=11)).strftime("%FT%TZ")
    lab.kubectl(
        "patch",
        "secret",
        f"bootstrap-token-{first[:6]}",
        SYSTEM,
        "-p",
        json.dumps({"stringData": {"expiration": soon}}),
    )
    leader.run("systemctl", "start", "slipway-rotate-join-token.service")
    assert lab.token != first
    assert lab.accepts(first)
    lab.kubectl("rollout", "status", "deployment/cluster-autoscaler", SYSTEM, "--timeout=120s")
    return first


def a_pending_pod_grows_a_pool_from_zero(lab, pool):
    lab.start_pod(pool, nodeSelector={"pool": pool})
    node = lab.node_of(pool)
    assert node.startswith(f"{pool}-")
    assert lab.token in lab.machine(node).run(*READ_USER_DATA)
    return node


def pods_cannot_read_user_data(lab, node, pod):
    machine = lab.machine(node)
    assert not lab.reads_user_data(pod)
    machine.run("systemctl", "stop", "slipway-block-metadata")
    machine.run("/opt/slipway/bin/block-metadata", "remove")
    assert lab.reads_user_data(pod)
    machine.run("systemctl", "start", "slipway-block-metadata")
    assert not lab.reads_user_data(pod)


def test_pools_grow_shrink_and_go_and_nothing_is_left(project, subtests):
    began = time.monotonic()

    def done(step):
        print(f"{time.monotonic() - began:4.0f} s  {step}", flush=True)

    with Scaled(project) as lab:
        lab.load("metal.yaml")
        del lab.config["loadBalancer"], lab.config["metal"]["reservedIps"]
        lab.config["cluster"]["upgrade"] = {"drainTimeout": "5s"}
        lab.config["nodes"] = {"cp-1": {"role": "control-plane"}}
        lab.config["pools"]["old"] = {"max": 1}
        quick = {"scan-interval": "4s", "unremovable-node-recheck-timeout": "4s"}
        lab.config["autoscaler"] = {"scaleDownUnneededTime": "20s", "scaleDownDelayAfterAdd": "20s", "extraArgs": quick}
        assert "its pod starts with a fake" not in lab.run("--images", FOLDER)
        status = lab.get("configmap", "cluster-autoscaler-status", SYSTEM)["data"]["status"]
        assert ("name: burst" in status, "name: old" in status, list(lab.devices)) == (True, True, ["cp-1"])
        done("up")

        lab.start_pod("fixed", nodeName="cp-1")
        earlier = [the_timer_rotates_the_token(lab), lab.token]
        done("the token is rotated")
        old = a_pending_pod_grows_a_pool_from_zero(lab, "old")
        done("the pod runs on a new machine")
        for pod in ("old", "fixed"):
            with subtests.test(pod):
                pods_cannot_read_user_data(lab, lab.node_of(pod), pod)
        done("pods are blocked")

        # The drain of a removed pool fails, so its Node stays. The other pool must still grow.
        lab.create(
            "PodDisruptionBudget", "old", {"minAvailable": 1, "selector": {"matchLabels": {"app": "old"}}}, "policy/v1"
        )
        del lab.config["pools"]["old"]
        lab.config["autoscaler"]["tokenRevision"] = 2
        assert f"{old} still runs default/old" in lab.run("--images", FOLDER, ok=False)
        eventually(lambda: [lab.accepts(token) for token in (*earlier, lab.token)] == [False, False, True], 30)
        done("the pool's removal is stuck, and the tokens are revoked")
        burst = a_pending_pod_grows_a_pool_from_zero(lab, "burst")
        done("the other pool has grown")

        lab.kubectl("delete", "pod/burst", "pdb/old")
        lab.inside("pulumi", "up", "--yes", "--skip-preview")
        assert old not in lab.devices
        eventually(lambda: burst not in lab.devices, 180, 3)
        done("the pool is removed, and the other has shrunk")
        lab.inside("pulumi", "refresh", "--yes", "--skip-preview")
        lab.inside("pulumi", "preview", "--expect-no-changes")
        eventually(lambda: [node["metadata"]["name"] for node in lab.get("nodes")["items"]] == ["cp-1"], 120, 3)
        assert "forbidden" not in lab.kubectl("logs", "deployment/cluster-autoscaler", SYSTEM)
        stored = "".join(path.read_text() for path in (lab.workspace.folder / ".pulumi").rglob("*.json*"))
        shown = (project.folder / "commands.log").read_text()
        assert [token for token in (*earlier, lab.token) if token[7:] in stored + shown] == []

        lab.inside("pulumi", "destroy", "--yes", "--skip-preview", "--parallel", "64")
        assert [lab.records(kind) for kind in ("devices", "ips", "sessions", "projects")] == [[], [], [], []]
        assert lab.site.machines() == {}
        done("destroyed")
