"""The committed dev stack, from `up` through its day-two edits to `destroy`."""

import base64
import json
import os
import pathlib
import random
import subprocess

import pyrage
import pytest
from cryptography import x509
from ruamel.yaml import YAML

from slipway.lab.core import debian, images, plugins
from slipway.lab.core.machine import Machine
from slipway.lab.core.network import Lab
from slipway.lab.core.router import Router
from slipway.settings.core.stackfile import StackFile
from tests.e2e import breakages, hardened
from tests.support.kube import Kube
from tests.support.project import ROOT, eventually
from tests.support.servers import etcdctl, started


def lab_of(project):
    return Lab(project.resources("lab:Network")[0]["outputs"]["lab"])


def machine(project, name):
    return Machine(lab_of(project), name)


def this_computer():
    network = subprocess.check_output("ip -o link; ip -o address; ip route; ip netns", shell=True, text=True)
    settings = ("vm/overcommit_memory", "kernel/panic", "kernel/panic_on_oops", "net/ipv4/ip_forward")
    return network, *(pathlib.Path("/proc", name).read_text() for name in ("mounts", *(f"sys/{s}" for s in settings)))


@pytest.fixture(scope="module")
def before():
    return this_computer()


def test_up_builds_a_working_cluster(stack, before):
    stack.config = StackFile.load(ROOT / "Pulumi.dev.yaml").sections
    run = stack.up()
    assert "installing packages" in run
    assert "joining the cluster" in run
    assert "warning" not in run
    assert "A pod on worker-1 called http://hello." in stack.slipway("lab", "check")
    assert stack.slipway("check").stdout == "Hosts with no error: 3 of 3.\n"
    outputs = stack.outputs()
    assert {name: node["version"] for name, node in outputs["nodes"].items()} == dict.fromkeys(
        ["cp-1", "worker-1", "worker-2"], "1.34.3"
    )
    assert stack.slipway("lab", "shell", "worker-2", "--", "hostname").stdout == "worker-2\n"
    assert this_computer() == before


def test_secrets_are_encrypted_at_rest_and_no_join_token_is_left(stack):
    kube = Kube(stack)
    kube("create", "secret", "generic", "planted", "--from-literal=word=visible-in-etcd")
    stored = json.loads(etcdctl(machine(stack, "cp-1"), "get", "/registry/secrets/default/planted", "-w", "json"))
    value = base64.b64decode(stored["kvs"][0]["value"])
    assert value.startswith(b"k8s:enc:secretbox:")
    assert b"visible-in-etcd" not in value
    tokens = ("get", "secrets", "-A", "--field-selector=type=bootstrap.kubernetes.io/token", "--output=name")
    eventually(lambda: not kube(*tokens))
    assert "PRIVATE KEY" not in stack.stored_text()
    assert "client-key-data" not in stack.stored_text()


def test_it_is_hardened_and_no_kubelet_gets_a_certificate_for_the_api(stack):
    kube, server = Kube(stack), machine(stack, "cp-1")
    for name in stack.config["nodes"]:
        hardened.check_host(machine(stack, name), control_plane=name == "cp-1")
    hardened.check_logs(kube)
    hardened.check_audit_log(kube, server)
    hardened.check_refusal(kube, server, "worker-1", "10.96.0.1")


def test_a_second_preview_is_empty_from_anywhere_and_opens_no_ssh_connection(stack, tmp_path):
    def connections():
        return [machine(stack, name).run("journalctl", "-u", "ssh").count("Accepted") for name in stack.config["nodes"]]

    earlier = connections()
    assert all(earlier)
    stack.assert_settled()
    stack.clone(tmp_path / "elsewhere").assert_settled()
    assert connections() == earlier


@pytest.mark.slow
def test_a_single_node_runs_beside_it_with_its_own_port_domain_endpoint_proxy_and_router(stack, project):
    project.config = {
        "lab": {},
        "cluster": {
            "endpoint": "api.example.test:443",
            "apiPort": 7443,
            "dnsDomain": "example.internal",
            "apiServer": {"certSANs": ["extra.example.test"]},
            # The lab's mirror also answers as a proxy, and nothing else knows this name.
            "proxy": {"http": project.secret("http://me:pa$$word@10.250.0.254")},
            "mirrors": {
                "kubernetes": "http://far.test/release",
                "registries": {"registry.k8s.io": "http://far.test", "docker.io": "http://far.test"},
            },
        },
        "nodes": {"solo": {"role": "ControlPlane", "schedulable": True, "asn": 65001}},
        "bgp": {"peers": {"tor": {"address": "10.250.0.1", "asn": 65530, "password": project.secret("it's $(a) key")}}},
    }
    try:
        project.up()
        kube = Kube(project)
        assert "svc.example.internal on solo" in kube.prove("example.internal")
        assert "taints" not in kube.nodes()["solo"]["spec"]
        served = machine(project, "solo").run("sh", "-c", "openssl s_client 127.0.0.1:7443 | openssl x509 -text")
        assert "DNS:extra.example.test" in served
        assert "pa$$word" not in project.stored_text() + kube("get", "pods", "--all-namespaces", "--output=json")
        router = Router(lab_of(project), "10.250.0.1")
        eventually(lambda: "[AS65001i]" in router.ask("show route 10.244.0.0/24"))
        assert "10.244.0.0/24" in project.slipway("lab", "routes")
        assert set(Kube(stack).nodes()) == {"cp-1", "worker-1", "worker-2"}
    finally:
        project.destroy()


def test_adding_a_worker_changes_nothing_else(stack):
    others = {name: started(machine(stack, name)) for name in stack.config["nodes"]}
    stack.config["nodes"]["worker-3"] = {"taints": ["new=yes:PreferNoSchedule"]}
    assert stack.up().changes == {"+ Machine lab-worker-3", "+ Host cluster-worker-3", "+ Node cluster-worker-3"}
    assert {name: started(machine(stack, name)) for name in others} == others
    network = stack.outputs()["nodes"]["worker-3"]["podCidr"]
    eventually(lambda: network in machine(stack, "worker-1").run("ip", "route"))


def test_a_join_fails_and_names_the_worker_whose_pod_traffic_is_blocked(stack):
    # To a caller, this looks just like a pod that refuses the connection.
    rule = ("FORWARD", "--jump", "REJECT")
    machine(stack, "worker-1").run("iptables", "--insert", *rule)
    Kube(stack)("delete", "node", "worker-3")
    stack.refresh()
    failure = stack.up(ok=False, env={"SLIPWAY_TIMEOUT_SCALE": "0.3"})
    assert "worker-1: no traffic passes between its pods and those of cp-1, worker-3; likely cause: a packet" in failure
    assert "worker-2: no traffic" not in failure
    machine(stack, "worker-1").run("iptables", "--delete", *rule)
    assert "testing pod traffic, Services and DNS" in stack.up()
    eventually(lambda: "network-check" not in Kube(stack)("get", "daemonsets,pods", "--namespace=kube-system"))


def test_labels_and_taints_change_in_place_and_leave_other_owners_alone(stack):
    kube, kubelet = Kube(stack), started(machine(stack, "worker-3"))
    kube("label", "node", "worker-3", "theirs=kept")
    kube("taint", "node", "worker-3", "theirs=kept:PreferNoSchedule")
    stack.config["nodes"]["worker-3"] = {"labels": {"rack": "a", "node-role.kubernetes.io/db": ""}}
    assert stack.up().changes == {"~ Node cluster-worker-3"}
    stack.config["nodes"]["worker-3"] = {"labels": {"rack": "b"}, "taints": ["db=true:PreferNoSchedule"]}
    stack.up()
    node = kube.nodes()["worker-3"]
    assert node["metadata"]["labels"].items() >= {"rack": "b", "theirs": "kept"}.items()
    assert "node-role.kubernetes.io/db" not in node["metadata"]["labels"]
    assert sorted(taint["key"] for taint in node["spec"]["taints"]) == ["db", "theirs"]
    assert started(machine(stack, "worker-3")) == kubelet


def test_refresh_finds_drift_and_up_repairs_it(stack):
    kube = Kube(stack)
    kube("label", "node", "worker-3", "rack=z", "--overwrite")
    kube("delete", "node", "worker-2", "cp-1")
    machine(stack, "worker-1").run("/opt/slipway/bin/forget-host", "--yes")
    lab_of(stack).start_mirror(images.release("1.33.4", debian.artifacts(print), print))
    old = f"http://mirror.lab/release/v1.33.4/bin/linux/{images.ARCHITECTURE}/kubelet"
    swap = f"curl -sf --remove-on-error -o /opt/k {old} && chmod +x /opt/k && ln -sf /opt/k /usr/local/bin/kubelet"
    machine(stack, "worker-3").run("sh", "-c", f"{swap} && systemctl restart kubelet")

    found = stack.refresh()
    assert "worker-1 has drifted: the host was wiped" in found
    assert "worker-2 has drifted: its Node was deleted" in found
    assert "cp-1 has drifted: its Node was deleted" in found
    assert "worker-3 has drifted: it runs 1.33.4; the label rack is 'z'" in found
    assert not stack.slipway("status", ok=False).stdout.endswith("Healthy.\n")
    stack.up()
    assert stack.slipway("status", "--wait").stdout.endswith("Healthy.\n")
    assert kube.nodes()["worker-3"]["metadata"]["labels"]["rack"] == "b"
    assert "node-role.kubernetes.io/control-plane" in kube.nodes()["cp-1"]["metadata"]["labels"]
    kube.prove()
    stack.assert_no_drift()


def test_the_inventory_has_every_file_that_slipway_and_kubeadm_wrote(stack):
    assert [breakages.unlisted_files(machine(stack, name)) for name in ("cp-1", "worker-1")] == [[], []]


@pytest.mark.parametrize(
    "breakage",
    random.Random(24).sample([each for each in breakages.BREAKAGES if each.in_sample], 4),
    ids=lambda each: each.name,
)
def test_status_names_a_breakage_and_up_repairs_it(stack, breakage):
    breakages.check(stack, breakage)


def test_removing_a_worker_respects_disruption_budgets(stack):
    kube = Kube(stack)
    kube.serve("pinned", replicas=1, min_available=1, node="worker-3")
    stack.config["cluster"]["upgrade"] = {"drainTimeout": "12s"}
    stack.up()
    del stack.config["nodes"]["worker-3"]
    blocked = stack.up(ok=False)
    assert "the drain did not finish in 12s" in blocked
    assert "PodDisruptionBudget" in blocked
    assert not kube.nodes()["worker-3"]["spec"].get("unschedulable")
    assert kube.pods("pinned")[0]["status"]["phase"] == "Running"

    kube("delete", "pdb", "pinned")
    assert stack.up().changes == {"- Node cluster-worker-3", "- Host cluster-worker-3", "- Machine lab-worker-3"}
    assert "worker-3" not in kube.nodes()
    kube("delete", "deployment", "pinned")
    del stack.config["cluster"]["upgrade"]


@pytest.mark.slow
def test_a_new_private_address_and_replace_each_rejoin_a_worker(stack):
    kube = Kube(stack)
    earlier = kube.uids()
    stack.config["nodes"]["worker-1"]["privateAddress"] = "10.250.0.99"
    stack.up("--replace", stack.urn("Node", "cluster-worker-2"))
    assert [name for name, uid in kube.uids().items() if uid == earlier[name]] == ["cp-1"]
    assert kube.nodes()["worker-1"]["status"]["addresses"][0]["address"] == "10.250.0.99"
    kube.prove()


@pytest.mark.slow
def test_edits_that_would_cost_the_cluster_are_refused_at_preview(stack):
    cluster = stack.config["cluster"]
    for edit, refusal in [
        ({"version": "1.33.4"}, "Cannot downgrade"),
        ({"serviceCidr": "10.97.0.0/16"}, "cannot change"),
    ]:
        stack.config["cluster"] = cluster | edit
        assert refusal in stack.slipway("review", ok=False)
    stack.config["cluster"] = cluster
    built, stack.config = stack.config, {"kubeconfig": {"file": str(Kube(stack).file)}}
    assert "without its `cluster` section" in stack.up(ok=False)
    stack.config = built
    only = ("--replace", stack.urn("Node", "cluster-cp-1"))
    assert "slipway restore" in stack.preview(*only, ok=False)
    assert "it is the only control plane" in stack.up(*only, ok=False)
    assert "never initialises over it" in stack.up("--replace", stack.urn("Cluster", "cluster"), ok=False)
    assert Kube(stack).get("secret", "planted")


@pytest.mark.slow
def test_a_kubelet_setting_that_breaks_one_node_reaches_no_other_and_can_be_taken_back(stack):
    workers = {name: started(machine(stack, name)) for name in ("worker-1", "worker-2")}
    stack.config["cluster"]["uncheckedKeys"] = ["no-such-flag"]
    stack.config["cluster"]["kubelet"] = {"extraArgs": {"no-such-flag": "it's $HOME"}}
    assert "unknown flag: --no-such-flag" in stack.up(ok=False)
    assert {name: started(machine(stack, name)) for name in workers} == workers

    stack.config["cluster"]["kubelet"] = {"config": {"maxPods": 50}}
    stack.up()
    assert {node["status"]["capacity"]["pods"] for node in Kube(stack).nodes().values()} == {"50"}
    stack.assert_settled()


@pytest.mark.slow
def test_a_targeted_run_gives_one_worker_a_setting_and_the_next_run_the_rest(stack):
    def capacities():
        return {name: node["status"]["capacity"]["pods"] for name, node in Kube(stack).nodes().items()}

    earlier, canary = capacities(), ["--target", "**:Node::cluster-worker-1"]
    stack.config["cluster"]["kubelet"] = {"config": {"maxPods": 90}}
    assert "depends on resources that this run leaves out" in stack.up(*canary, ok=False)
    stack.up(*canary, "--target", "**:index:Cluster::*", "--target", "**:Host::cluster-worker-1")
    assert capacities() == earlier | {"worker-1": "90"}
    stack.up()
    assert set(capacities().values()) == {"90"}


@pytest.mark.slow
def test_a_file_that_locks_slipway_out_is_taken_back_and_reaches_no_other_host(stack):
    path, names = "/etc/ssh/sshd_config.d/00-typo.conf", list(stack.config["nodes"])
    stack.config["cluster"]["files"] = {path: "PermitRootLogn no\n"}
    failure = stack.up(ok=False, env={"SLIPWAY_TIMEOUT_SCALE": "0.3"})
    assert "It has the earlier ones back, and works again" in failure
    assert failure.text.count("was left as it is") >= len(names) - 1
    assert not any("typo" in machine(stack, name).run("ls", "/etc/ssh/sshd_config.d") for name in names)

    stack.config["cluster"]["files"] = {path: "LoginGraceTime 100\n"}
    stack.up(env={"SLIPWAY_TIMEOUT_SCALE": "0.5"})
    assert {machine(stack, name).run("cat", path) for name in names} == {"LoginGraceTime 100\n"}


@pytest.mark.slow
def test_certificates_renew_on_the_host_and_a_run_renews_the_kubeconfig(stack):
    def expiry(kube):
        user = YAML(typ="safe").load(kube.file)["users"][0]["user"]
        return x509.load_pem_x509_certificate(base64.b64decode(user["client-certificate-data"])).not_valid_after_utc

    old, host = Kube(stack), machine(stack, "cp-1")
    uids, old_expiry, published = old.uids(), expiry(old), stack.outputs()["certificatesExpire"]
    # A window longer than the first certificates' life stands for a year that has passed.
    stack.config["cluster"]["certificates"] = {"validity": "800d", "renewBefore": "400d"}
    assert not any(change.startswith(("+", "-")) for change in stack.up().changes)
    kube = Kube(stack)
    assert (expiry(kube) - old_expiry).days >= 434

    assert "slipway-renew-certificates.timer" in host.run("systemctl", "list-timers")
    scheduler = host.run("pidof", "kube-scheduler")
    host.run("systemctl", "start", "slipway-renew-certificates.service")
    assert host.run("pidof", "kube-scheduler") != scheduler
    assert "364d" not in host.run("kubeadm", "certs", "check-expiration")
    assert "drifted" not in stack.up("--refresh")
    stack.assert_no_drift()
    assert int(stack.outputs()["certificatesExpire"][:4]) > int(published[:4])
    assert kube.uids() == uids
    kube.prove()
    hardened.check_host(host, control_plane=True)


@pytest.mark.slow
def test_a_kubelet_renews_its_serving_certificate_with_no_run(stack):
    hardened.check_renewal(Kube(stack), machine(stack, "cp-1"), machine(stack, "worker-1"))


@pytest.mark.slow
def test_the_lab_comes_back_after_its_computer_restarts(stack):
    lab = lab_of(stack)
    for unit in [path.name for path in lab.cgroup.iterdir() if path.is_dir()]:
        lab.unit(unit).stop()
    stack.up("--refresh")
    assert "got its answer" in stack.slipway("lab", "check")
    stack.assert_no_drift()


def holder_of(stack, file):
    """kubectl with a kubeconfig that later runs of the stack leave as it is."""
    kube = Kube(stack)
    kube.file = stack.folder / file
    return kube


def is_admin(kube):
    return kube("auth", "can-i", "*", "*", check=False).strip() == "yes"


def test_a_leaked_kubeconfig_is_revoked_and_a_users_own_keeps_working(stack):
    stack.slipway("kubeconfig", "--output", "leaked")
    leaked, ann = holder_of(stack, "leaked"), holder_of(stack, f"ann@{stack.stack}.kubeconfig")
    leaked("create", "clusterrolebinding", "readers", "--clusterrole=view", "--group=readers")
    assert "warning" not in stack.slipway("kubeconfig", "--user", "ann", "--group", "readers", "--ttl", "8h")
    assert is_admin(leaked)

    stack.config["cluster"]["kubeconfigRevision"] = 2
    assert stack.up().changes == {"~ Cluster cluster", "+ Revocation cluster"}
    assert [is_admin(each) for each in (leaked, ann, Kube(stack))] == [False, False, True]
    assert ann("logs", "--namespace=kube-system", "kube-scheduler-cp-1")  # the API server still reaches kubelets


@pytest.mark.slow
def test_a_revocation_leaves_add_ons_alone_and_outlasts_a_killed_run_and_an_older_backup(stack):
    stack.env["PATH"] = os.pathsep.join([str(plugins.kubernetes_plugin()), stack.env["PATH"]])
    kept = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "kept", "namespace": "default"}}
    (stack.folder / "chart/templates").mkdir(parents=True)
    (stack.folder / "chart/Chart.yaml").write_text("{apiVersion: v2, name: chart, version: 1.0.0}")
    (stack.folder / "chart/templates/kept.yaml").write_text(json.dumps(kept))
    stack.config["charts"] = {"kept": {"chart": "./chart", "namespace": "default"}}
    stack.up()
    key = pyrage.x25519.Identity.generate()
    (stack.folder / "key.txt").write_text(f"{key}\n")
    stack.slipway("backup", "older.age", "--recipient", key.to_public())
    stack.slipway("kubeconfig", "--output", "leaked")
    leaked = holder_of(stack, "leaked")
    uid = leaked.get("configmap", "kept")["metadata"]["uid"]

    stack.config["manifests"] = {"later": {"inline": [kept | {"metadata": {"name": "later", "namespace": "default"}}]}}
    stack.config["cluster"]["kubeconfigRevision"] = 3
    stack.interrupt_up(lambda: not is_admin(leaked))
    assert not [change for change in stack.up("--refresh").changes if change.startswith(("+-", "-"))]
    assert (is_admin(leaked), Kube(stack).get("configmap", "kept")["metadata"]["uid"]) == (False, uid)

    machine(stack, "cp-1").run("/opt/slipway/bin/forget-host", "--yes")
    stack.slipway("restore", "older.age", "--identity", "key.txt", "--yes")
    assert (is_admin(leaked), is_admin(Kube(stack))) == (False, True)
    assert len(Kube(stack).get("configmap", "kept", "later")["items"]) == 2
    del stack.config["manifests"], stack.config["charts"]
    stack.up()


def test_protect_stops_a_destroy_and_afterwards_nothing_is_left(stack, before):
    stack.config["cluster"]["protect"] = True
    stack.up()
    refusal = stack.destroy(ok=False)
    assert "to destroy, set it to false and run pulumi up" in refusal
    assert not refusal.changes - {"- DestroyGuard cluster.protect"}
    assert len(Kube(stack).nodes()) == 3

    stack.config["cluster"]["protect"] = False
    stack.up()
    lab = lab_of(stack)
    assert "draining" not in stack.destroy()
    assert not lab.folder.exists()
    assert not lab.cgroup.exists()
    assert this_computer() == before
