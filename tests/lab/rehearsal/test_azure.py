"""Whole Azure stacks on the lab's fake Azure, with real clusters behind its balancers and its bastion."""

import base64
import json

import pytest

from slipway.lab.core import conda, smoke_test
from slipway.lab.fakes import guest
from slipway.lab.fakes.azure import fabric, topology
from slipway.lab.fakes.azure.site import Site
from slipway.settings.versions import LAB_VERSION
from tests.support.project import eventually
from tests.support.rehearsal import Rehearsal

pytestmark = [pytest.mark.lab, pytest.mark.slow]
THEIRS = "/subscriptions/3f2d8c1e-5b7a-4c9d-8e6f-0a1b2c3d4e5f/resourceGroups/hub"
OLD_KEY, NEW_KEY = "ssh-ed25519 AAAAC3NzaOld", "ssh-ed25519 AAAAC3NzaNew"


class OnAzure(Rehearsal):
    @property
    def site(self):
        return Site(self.lab)

    def records(self, kind):
        return self.site.subscription.records.of(kind)

    @property
    def endpoint(self):
        (inner,) = (each for each in topology.forwards(self.site.subscription.records) if not each.public)
        return f"https://{inner.address}:{inner.port}"

    def scale(self, capacity):
        """As the autoscaler would. Returns the newest instance's Node, once it takes pods."""
        (scale_set,) = (each for each in self.records("VirtualMachineScaleSet") if each["zones"] == ["1"])
        self.site.subscription.scale(scale_set["id"], capacity)
        self.site.reconcile()
        name = self.records("instances")[-1]["osProfile"]["computerName"]
        return eventually(lambda: self.usable_nodes().get(name), 180, 4)

    def destroy(self):
        self.inside("pulumi", "destroy", "--yes", "--skip-preview", "--parallel", "64")
        assert guest.machines(self.lab) == {}
        return self.site.subscription.records


@pytest.fixture
def rehearsal(project):
    with OnAzure(project) as made:
        made.load("azure.yaml")
        yield made
        print(made.diagnosis())  # shown only if the test fails


def settles(rehearsal):
    rehearsal.inside("pulumi", "preview", "--expect-no-changes")


def is_behind_the_balancers_and_the_bastion(rehearsal):
    site, nodes = rehearsal.site, rehearsal.usable_nodes()
    assert sorted(nodes) == ["cp-1", "general-1"]
    assert nodes["cp-1"]["spec"]["providerID"].endswith("/providers/Microsoft.Compute/virtualMachines/cp-1")
    assert f"https://127.0.0.1:{site.loopback_ports.api}" in rehearsal.workspace.kubeconfig.read_text()
    worker = site.machine("general-1")
    assert rehearsal.endpoint in worker.run("cat", "/etc/kubernetes/kubelet.conf")
    logins = worker.run("journalctl", "--unit=ssh", "--output=cat").splitlines()
    assert {line.split()[5] for line in logins if line.startswith("Accepted")} == {site.machine("bastion").address}
    assert "got its answer" in smoke_test.call_across_nodes(conda.kubectl(LAB_VERSION), rehearsal.workspace.kubeconfig)


def takes_an_instance_that_reads_the_vault(rehearsal):
    site, node = rehearsal.site, rehearsal.scale(1)
    (instance,), (token,) = rehearsal.records("instances"), rehearsal.bootstrap_tokens()
    assert node["spec"]["providerID"] == f"azure://{instance['id']}"
    assert node["metadata"]["labels"]["workload"] == "batch"
    assert token["token-secret"] not in base64.b64decode(instance["osProfile"]["customData"]).decode()
    asked = [line for line in site.lab.unit("azure").log.read_text().splitlines() if "GET /secrets/join" in line]
    assert [(line.split()[0], line.split()[-2]) for line in asked] == [(site.machine("burst-z1-000000").address, "200")]


def keeps_pods_from_the_machines_identity(rehearsal):
    """The address is that of the lab's fake metadata service."""
    url = f"http://{fabric.METADATA}/metadata/identity/oauth2/token?api-version=2018-02-01&resource=https://vault.azure.net"
    script = f"wget -q -T 4 -O /dev/null --header 'Metadata: true' '{url}' 2>&1 && echo read"
    (scaled,) = (name for name in rehearsal.usable_nodes() if name.startswith("burst"))
    pods = {"fixed": {"nodeName": "cp-1"}, "scaled": {"nodeName": scaled}}
    pods["host"] = {"nodeName": scaled, "hostNetwork": True}
    for name, more in pods.items():
        spec = smoke_test.pod_spec(script) | more | {"restartPolicy": "Never"}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}
        rehearsal.kubectl("create", "--validate=false", "-f", "-", stdin=json.dumps(pod))
    eventually(lambda: all(rehearsal.get("pod", name)["status"]["phase"] in ("Succeeded", "Failed") for name in pods))
    said = {name: rehearsal.kubectl("logs", name).split()[-1] for name in pods}
    assert said == {"fixed": "out", "scaled": "out", "host": "read"}  # "timed out"


def keeps_its_capacity_through_a_new_token(rehearsal):
    (instance,), (token,) = rehearsal.records("instances"), rehearsal.bootstrap_tokens()
    rehearsal.config["autoscaler"] = {"tokenRevision": 2}
    rehearsal.config["pools"]["burst"]["max"] = 6
    rehearsal.config["azure"]["sshPublicKeys"] = NEW_KEY
    assert [change for change in rehearsal.run().changes if change.startswith("+-")] == []
    assert rehearsal.records("instances") == [instance]
    assert [each["token-id"] == token["token-id"] for each in rehearsal.bootstrap_tokens()] == [False]
    assert rehearsal.scale(2)["metadata"]["name"] == "burst-z1-000001"


def has_a_disk_for_etcd_and_only_the_new_key(rehearsal):
    rehearsal.site.machine("cp-1").run("mountpoint", "/var/lib/etcd")
    for name in ("bastion", "cp-1", "general-1", "burst-z1-000000", "burst-z1-000001"):
        keys = rehearsal.site.machine(name).run("cat", "/home/slipway/.ssh/authorized_keys")
        assert keys.splitlines()[1:] == [NEW_KEY]


def answers_every_probe(rehearsal):
    pods = rehearsal.get("pods", "--namespace=kube-system")["items"]
    ours = [pod for pod in pods if pod["metadata"]["name"].startswith(("csi-", "cloud-"))]
    assert {each["restartCount"] for pod in ours for each in pod["status"].get("containerStatuses", [])} == {0}


def shows_no_secret(rehearsal):
    stored = "".join(path.read_text() for path in (rehearsal.workspace.folder / ".pulumi").rglob("*.json*"))
    shown = (rehearsal.project.folder / "commands.log").read_text()
    planted = [rehearsal.records("Secret")[0]["properties"]["value"], "PRIVATE KEY"]
    planted += [each["token-secret"] for each in rehearsal.bootstrap_tokens()]
    assert [secret for secret in planted if secret in stored + shown] == []


def leaves_nothing(rehearsal):
    assert rehearsal.destroy() == {}


def test_the_example_runs_scales_and_leaves_nothing(rehearsal):
    rehearsal.config["azure"]["sshPublicKeys"] = OLD_KEY
    assert "Slipway's own `azure-native` plugin" in rehearsal.run()
    steps = [settles, is_behind_the_balancers_and_the_bastion, takes_an_instance_that_reads_the_vault, settles]
    steps += [keeps_pods_from_the_machines_identity]
    steps += [keeps_its_capacity_through_a_new_token, has_a_disk_for_etcd_and_only_the_new_key, answers_every_probe]
    steps += [shows_no_secret, leaves_nothing]
    # A cluster takes minutes to build, so one failure does not hide the next.
    failures = []
    for step in steps:
        try:
            step(rehearsal)
        except Exception as failure:
            failures.append(failure)
            print(step.__name__, rehearsal.diagnosis())
    if failures:
        raise ExceptionGroup("some steps failed", failures)


def test_three_control_planes_join_and_fail_over_in_a_network_that_exists(rehearsal):
    subnet = f"{THEIRS}/providers/Microsoft.Network/virtualNetworks/shared/subnets/nodes"
    del rehearsal.config["autoscaler"], rehearsal.config["nodes"], rehearsal.config["azure"]["zones"]
    rehearsal.config["azure"]["network"] = {"subnet": subnet}
    rehearsal.config["pools"] = {"cp": {"count": 3, "role": "control-plane"}}
    rehearsal.run()
    assert sorted(rehearsal.usable_nodes()) == ["cp-1", "cp-2", "cp-3"]

    def answer(name):
        call = f"curl --silent --insecure --max-time 3 {rehearsal.endpoint}/livez || true"
        return rehearsal.site.machine(name).run("sh", "-c", call)

    assert [answer(name) for name in ("bastion", "cp-1", "cp-2", "cp-3")] == ["ok"] * 4
    rehearsal.site.machine("cp-1").power_off()
    eventually(lambda: [answer(name) for name in ("bastion", "bastion", "bastion", "cp-2")] == ["ok"] * 4)
    assert json.loads(rehearsal.kubectl("get", "--raw=/version"))["gitVersion"] == f"v{LAB_VERSION}"
    rehearsal.site.machine("cp-1").boot()
    eventually(lambda: answer("cp-1") == "ok" and "cp-1" in rehearsal.usable_nodes(), 180, 4)

    left = rehearsal.destroy().values()
    assert [each["id"] for each in left if not each["id"].startswith(THEIRS) or "principalId" in each] == []
    assert subnet in [each["id"] for each in left]
