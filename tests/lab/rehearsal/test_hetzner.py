"""Whole Hetzner stacks on the lab's fake, with real clusters. The real controller and autoscaler come from archives."""

import dataclasses
import json
import os
import secrets

import pytest

from slipway.contract.autoscaler import CONFIG_KEY, TOKEN_SECRET
from slipway.errors import SlipwayError
from slipway.lab.fakes.hetzner import fabric
from slipway.lab.fakes.hetzner.images import IMAGE
from slipway.lab.fakes.hetzner.project import Project
from slipway.lab.fakes.hetzner.site import Site
from slipway.settings.autoscaler import Autoscaler
from slipway.settings.hetzner import HetznerImages
from slipway.settings.lab import image_archives
from slipway.settings.versions import LAB_VERSION
from tests.support.fakes.hetzner_site import OverHttp
from tests.support.fakes.metal import decoded
from tests.support.project import eventually
from tests.support.rehearsal import Rehearsal, answers

pytestmark = [pytest.mark.lab, pytest.mark.slow]
FOLDER = os.environ.get("SLIPWAY_TEST_IMAGES")
REAL = {HetznerImages().cloud_controller, Autoscaler().image_for(LAB_VERSION)}
SYSTEM = "--namespace=kube-system"
# This is the fake's metadata service, inside the lab, which has no uplink.
READ_USER_DATA = ["/usr/bin/curl", "--silent", "--fail", "--noproxy", "*", "--max-time", "4"]
READ_USER_DATA += [f"http://{fabric.METADATA}/hetzner/v1/userdata"]


class OnHetzner(Rehearsal):
    @property
    def site(self):
        return Site(self.lab)

    @property
    def api(self):
        return OverHttp(self.site)

    @property
    def cloud(self):
        return Project(saved=self.site.records.read())

    def server(self, node):
        return next(
            each for each in self.cloud["servers"] if node in {each["name"], each["labels"].get("slipway/node")}
        )

    def machine(self, node):
        return self.site.machines()[str(self.server(node)["id"])]

    def run_pod(self, name, **spec):
        """Waits until the pod runs, and returns its node."""
        command = ["sh", "-c", f"echo hello from {name}; exec sleep infinity"]
        spec |= {"containers": [{"name": "main", "image": IMAGE.name, "command": command}]}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}
        pod["spec"]["terminationGracePeriodSeconds"] = 1
        self.kubectl("create", "--validate=false", "-f", "-", stdin=json.dumps(pod))
        eventually(lambda: self.get("pod", name)["status"]["phase"] == "Running", 300, 3)
        return self.get("pod", name)["spec"]["nodeName"]

    def succeeds(self, *arguments):
        try:
            return self.kubectl(*arguments)
        except SlipwayError:
            return None


def the_cluster_is_behind_the_balancer(lab, control_planes):
    def healthy():
        (balancer,) = lab.api.call("GET", "/load_balancers?label_selector=slipway/cluster")["load_balancers"]
        return [each["health_status"][0]["status"] for each in balancer["targets"][0]["targets"]]

    eventually(lambda: healthy() == ["healthy"] * control_planes, 60, 2)
    assert "https://10.0.0.254:6443" in lab.machine("general-1").run("cat", "/etc/kubernetes/kubelet.conf")
    for name, node in lab.usable_nodes().items():
        assert node["spec"]["providerID"] == f"hcloud://{lab.server(name)['id']}"
        assert {"type": "InternalIP", "address": fabric.private_address(lab.server(name))} in node["status"][
            "addresses"
        ]
    assert len(lab.usable_nodes()) == control_planes + 1
    lab.inside("pulumi", "preview", "--expect-no-changes")


def scale_up_as_the_autoscaler_would(lab):
    config = json.loads(decoded(lab.get("secret", TOKEN_SECRET, SYSTEM))[CONFIG_KEY])
    given = decoded(lab.get("secret", "cluster-autoscaler-environment", SYSTEM))
    ((group, pool),) = config["nodeConfigs"].items()
    request = {"name": f"{group}-1234", "server_type": "cx43", "image": config["imagesForArch"]["amd64"]}
    request |= {"labels": {"hcloud/node-group": group}, "placement_group": int(pool["placementGroup"])}
    request |= {"networks": [int(given["HCLOUD_NETWORK"])], "firewalls": [{"firewall": int(given["HCLOUD_FIREWALL"])}]}
    lab.api.call("POST", "/servers", user_data=pool["cloudInit"], ssh_keys=[given["HCLOUD_SSH_KEY"]], **request)


def a_pod_runs_on_an_autoscaled_node_and_cannot_read_its_user_data(lab):
    node = lab.run_pod("batch", nodeSelector={"workload": "batch"})
    assert node.startswith("burst-fsn1-1-")
    assert eventually(lambda: lab.succeeds("logs", "batch"), 120, 3) == "hello from batch\n"
    assert lab.kubectl("get", "--raw", f"/api/v1/nodes/{node}/proxy/healthz") == "ok"
    assert lab.machine(node).run(*READ_USER_DATA).startswith("#!")
    with pytest.raises(SlipwayError, match="exit code 28"):  # its packets are dropped, so curl times out
        lab.kubectl("exec", "batch", "--", *READ_USER_DATA)
    return node


def a_destroy_leaves_nothing(lab):
    lab.inside("pulumi", "destroy", "--yes", "--skip-preview", "--parallel", "64")
    assert (lab.cloud.contents(), lab.site.machines()) == ({}, {})
    assert [name for name in lab.site.power_cuts.read() if not name.startswith("burst-")] == []
    assert {call.status for call in lab.api.calls} & {429, 501} == set()
    stored = "".join(path.read_text() for path in (lab.workspace.folder / ".pulumi").rglob("*.json*"))
    assert lab.site.plan.token not in stored + (lab.project.folder / "commands.log").read_text()


def test_the_example_is_built_grows_and_leaves_nothing(project):
    with OnHetzner(project) as lab:
        lab.load("hetzner.yaml")
        assert "Slipway's own `hcloud` plugin" in lab.run()
        the_cluster_is_behind_the_balancer(lab, 3)

        # The new server's private interface comes late, and stays down.
        lab.site.open(dataclasses.replace(lab.site.plan, dhcp=False))
        scale_up_as_the_autoscaler_would(lab)
        node = a_pod_runs_on_an_autoscaled_node_and_cannot_read_its_user_data(lab)
        assert "Setting up enp7s0" in lab.machine(node).run("journalctl", "--unit=hetzner-private-network")
        a_destroy_leaves_nothing(lab)


def a_service_gets_a_balancer(lab):
    address = lab.serve(word := secrets.token_hex(8))
    assert address in map(fabric.public_address, lab.cloud["load_balancers"])
    eventually(lambda: answers(lab.lab.enter(), address, word), 120, 2)


def a_new_type_drains_and_shuts_down_first(lab):
    before = lab.server("general-1")
    lab.run_pod("evicted", nodeName="general-1")
    lab.config["pools"]["general"]["size"] = "cx43"
    lab.run("--images", FOLDER)
    after = lab.server("general-1")
    assert (after["id"], after["server_type"]["name"], lab.site.power_cuts.read()) == (before["id"], "cx43", [])
    assert lab.succeeds("get", "pod", "evicted") is None
    eventually(lambda: "general-1" in lab.usable_nodes(), 60)  # controllers lift the taints of a stopped node


@pytest.mark.skipif(
    not (FOLDER and image_archives.find([FOLDER]).keys() >= REAL),
    reason=f"set SLIPWAY_TEST_IMAGES to a folder with archives of {' and '.join(sorted(REAL))}",
)
@pytest.mark.parametrize("public", [True, False], ids=["public", "nat"])
def test_the_real_controller_and_autoscaler_work(project, public):
    with OnHetzner(project) as lab:
        lab.load("hetzner.yaml")
        lab.config["hetzner"]["publicAddresses"] = public
        lab.config["pools"]["cp"]["count"] = 1
        lab.config["autoscaler"] = {"extraArgs": {"scan-interval": "5s"}}
        shown = lab.run("--images", FOLDER)
        assert ("a script for Hetzner's" in shown, "its pod starts with a fake" in shown) == (False, False)
        the_cluster_is_behind_the_balancer(lab, 1)
        a_service_gets_a_balancer(lab)
        a_pod_runs_on_an_autoscaled_node_and_cannot_read_its_user_data(lab)
        for workload in ("deployment/cluster-autoscaler", "daemonset/hcloud-cloud-controller-manager"):
            assert "forbidden" not in lab.kubectl("logs", workload, SYSTEM)
        a_new_type_drains_and_shuts_down_first(lab)
        a_destroy_leaves_nothing(lab)
