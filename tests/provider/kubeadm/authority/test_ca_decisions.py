"""The pure parts of a rotation of the CAs."""

import asyncio
import io
import random
import tarfile
from unittest.mock import AsyncMock

import pytest

from slipway.cli import kubeconfig
from slipway.contract.kubeadm import ClusterSpec
from slipway.errors import SlipwayError
from slipway.host.files import kubeadm_config
from slipway.host.files.kubeadm_config import Configuration
from slipway.provider.kubeadm.authority import cluster_part, keys, own_files, progress
from slipway.provider.kubeadm.authority.evictions import Pod, Schedule
from slipway.provider.kubeadm.authority.keys import Keys
from slipway.provider.kubeadm.authority.progress import Step
from slipway.provider.kubeadm.decide import plan
from slipway.settings.cluster import Cluster, hardening
from tests.provider.cases import ADDRESS, joined_host, node, node_spec

KEYS = {"ca.key", "front-proxy-ca.key", "etcd/ca.key", "sa.key"}
TOKEN = {"projected": {"sources": [{"serviceAccountToken": {}}]}}


@pytest.fixture(scope="module")
def old():
    return Keys.generate(1, {})


@pytest.fixture(scope="module")
def new(old):
    return Keys.generate(2, old.files)


def archive_of(tmp_path, files):
    with tarfile.open(path := tmp_path / "archive.tar.gz", "w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(f"pki/{name}")
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    return path


def test_a_restore_never_brings_back_keys_that_were_rotated_out(tmp_path, old, new):
    assert keys.to_start_with(1, archive_of(tmp_path, old.files)) is None
    assert keys.to_start_with(2, archive_of(tmp_path, new.files)) is None
    halfway = {**new.files, "etcd/ca.crt": new.files["etcd/ca.crt"] + old.files["etcd/ca.crt"]}
    for files in (old.files, halfway):
        made = keys.to_start_with(2, archive_of(tmp_path, files))
        assert set(made.private).isdisjoint([*old.private, *new.private])
        assert keys.are_current(keys.unpacked(made.packed()), 2)
        assert keys.lineage(made.authority) == keys.lineage(old.authority)
    with pytest.raises(SlipwayError, match=r"cluster\.ca\.revision is 2"):
        keys.check_restorable({"ca.crt": old.authority + new.authority}, 1)


def test_the_keys_in_use_are_the_first_of_each_bundle(old, new):
    bundles = {name: text + old.files[name] for name, text in new.files.items() if name in old.files.keys() - KEYS}
    assert Keys.signing(new.files | bundles).files == new.files | {keys.CROSS_SIGNED: ""}


def test_no_revision_is_used_twice(old, new):
    keys.check_unused(old.files, 2)
    keys.check_unused(new.files, 3)
    with pytest.raises(SlipwayError, match=r"Set cluster\.ca\.revision to 3"):
        keys.check_unused(new.files, 2)


@pytest.mark.parametrize("is_from_before", [True, False])
def test_a_restore_always_drops_the_old_cas_from_objects(tmp_path, monkeypatch, old, new, is_from_before):
    monkeypatch.setattr(cluster_part, "objects", objects := AsyncMock())
    monkeypatch.setattr(cluster_part, "missed", missed := AsyncMock())
    op, api = AsyncMock(), AsyncMock()
    op.session.restoring = archive_of(tmp_path, (old if is_from_before else new).files)
    api.remote.run.return_value = new.packed()
    asyncio.run(cluster_part.after_restore(op, node_spec(settings={"ca": {"revision": 2}}), api))
    assert objects.drop_for_extensions.await_args.args[1].authority == new.authority
    objects.forget_progress.assert_awaited()
    assert objects.renew_token_secrets.called == missed.replace_pods.called == op.warn.called == is_from_before


def test_ten_of_the_secrets_that_get_new_tokens_are_named(monkeypatch, op):
    filled = {("shop", f"robot-{letter}"): True for letter in "abcdefghijk"}
    monkeypatch.setattr(cluster_part.objects, "token_secrets", AsyncMock(return_value=filled))
    asyncio.run(cluster_part.objects.renew_token_secrets(op, AsyncMock()))
    assert "shop/robot-j and 1 more." in op.warnings[-1]


def test_a_kubeconfig_trusts_the_new_ca_alone_once_that_signs(old, new):
    assert keys.for_kubeconfig(old.authority + new.authority) == old.authority + new.authority
    assert keys.for_kubeconfig(new.authority + old.authority) == new.authority


def test_a_kubeconfig_file_takes_the_new_ca_of_its_own_cluster_and_no_other(tmp_path, old, new):
    def write(authority):
        kubeconfig.write(kubeadm_config.kubeconfig("x", "https://api", authority, {}), tmp_path / "config", merge=True)

    write(old.authority)
    write(new.authority)
    with pytest.raises(SlipwayError, match="has another cluster"):
        write(Keys.generate(2, {}).authority)


def test_a_ca_of_a_larger_pki_is_not_replaced(old, new):
    keys.check_own(old.files)
    with pytest.raises(SlipwayError, match="Slipway makes only root CAs"):
        keys.check_own({**new.files, "ca.crt": new.files[keys.CROSS_SIGNED]})


@pytest.mark.parametrize(("revision", "has_flag"), [(1, False), (2, True)])
def test_kubeadm_writes_a_controller_manager_that_starts_in_mid_rotation(revision, has_flag):
    settings = Cluster.model_validate({"version": "1.34.3", "ca": {"revision": revision}})
    flags = Configuration(settings, "api:6443", None, "cp-1", ADDRESS).cluster()["controllerManager"]["extraArgs"]
    assert ("ca-signer.crt" in str(flags)) == has_flag


@pytest.mark.parametrize(
    "moved",
    [
        {"apiServer": {"extraArgs": {"client-ca-file": "/etc/kubernetes/pki/all.crt"}}},
        {"controllerManager": {"extraArgs": {"cluster-signing-cert-file": "/etc/kubernetes/pki/ca.crt"}}},
        {"etcd": {"extraArgs": {"trusted-ca-file": "/etc/own.crt"}}},
        {"kubelet": {"config": {"authentication": {"x509": {"clientCAFile": "/etc/own.crt"}}}}},
    ],
)
def test_a_component_that_reads_a_file_of_the_users_keeps_the_rotation_from_starting(moved):
    usual = {"version": "1.34.3", "ca": {"revision": 2}, "hardened": True}
    own_files.check(Cluster.model_validate(usual))
    with pytest.raises(SlipwayError, match="only kubeadm's files"):
        own_files.check(Cluster.model_validate(usual | moved))


def test_kubelets_that_are_not_verified_do_not_keep_it_from_starting():
    given = {"version": "1.34.3", "ca": {"revision": 2}, "kubelet": {"config": {"serverTLSBootstrap": False}}}
    settings = hardening.resolved(Cluster.model_validate(given))
    assert settings.api_server.extra_args == {hardening.KUBELET_CA: ""}
    own_files.check(settings)


def test_only_a_worker_that_lacks_the_signing_ca_is_repaired(old, new):
    def steps(trusted, bundle):
        spec = node_spec()
        return plan.steps(spec, plan.ObservedState(joined_host(spec, authority=trusted), node(), authority=bundle))

    assert steps(old.authority, new.authority) == [plan.Step.BOOTSTRAP_KUBELET]
    assert steps(old.authority, old.authority + new.authority) == []
    assert steps(old.authority + new.authority, new.authority) == []
    assert steps("damaged", new.authority) == []


def test_who_takes_a_step_and_who_holds_the_rotation_up():
    member = {"login": {"address": ADDRESS}, "privateAddress": ADDRESS, "role": "worker"}
    roster = {"cp": member | {"role": "control-plane"}, "w": member, "away": member | {"inMaintenance": True}}
    known = {"clusterId": "c", "name": "x", "version": "1.34.3", "settings": {"version": "1.34.3"}, "roster": roster}
    spec = ClusterSpec.model_validate(known)
    nodes = {name: node(name, ready=name not in ("away", "auto-down")) for name in (*roster, "auto", "auto-down")}
    nodes["w"] = node("w", annotations={progress.ANNOTATION: progress.mark("ours", Step.RENEW)})

    def behind(rotation, step):
        return [each.name for each in progress.behind(spec, nodes, rotation, step)]

    assert behind("ours", Step.TRUST) == ["auto", "cp"]
    assert behind("ours", Step.SIGN) == ["cp"]
    assert behind("ours", Step.DROP) == behind("another", Step.TRUST) == ["auto", "cp", "w"]
    progress.check_workers(spec, nodes)
    with pytest.raises(SlipwayError, match="w is not Ready"):
        progress.check_workers(spec, nodes | {"w": node("w", ready=False)})


def pod(name="p", created="1", volumes=(TOKEN,), owner="rs", **spec):
    owners = [{"uid": owner, "controller": True}] if owner else []
    metadata = {"name": name, "namespace": "n", "uid": name, "creationTimestamp": created, "ownerReferences": owners}
    status = {"conditions": [{"type": "Ready", "status": "True"}]}
    return {"metadata": metadata, "spec": {"nodeName": "w", "volumes": list(volumes), **spec}, "status": status}


def turn(schedule, pods, replicas):
    return schedule.next(Pod.parse_all(pods, "5", ["w"], [("n", "robot")]), {"rs": replicas})


@pytest.mark.parametrize(
    ("given", "is_evicted"),
    [
        (pod(), True),
        (pod(volumes=[{"configMap": {"name": "kube-root-ca.crt"}}]), True),
        (pod(volumes=[{"secret": {"secretName": "robot"}}]), True),
        (pod(volumes=[], containers=[{"env": [{"valueFrom": {"secretKeyRef": {"name": "robot"}}}]}]), True),
        (pod(volumes=[{"secret": {"secretName": "other"}}]), False),
        (pod(created="6"), False),
        (pod(owner=""), False),
        (pod(restartPolicy="OnFailure"), False),
        (pod(nodeName="in-maintenance"), False),
    ],
)
def test_which_pods_are_evicted(given, is_evicted):
    assert bool(turn(Schedule("10%"), [given], 1).candidates) == is_evicted


@pytest.mark.parametrize("seed", range(20))
def test_a_workload_never_lacks_more_than_its_share_also_across_interruptions(seed):
    chance, schedule = random.Random(seed), Schedule("20%")
    pods = [pod(f"old-{number}") for number in range(10)]
    for number in range(2000):
        if chance.random() < 0.1:
            schedule = Schedule("20%")
        now = turn(schedule, pods, 10)
        if now.is_done:
            break
        pods = [each for each in pods if each["metadata"]["name"] not in {it.name for it in now.candidates}]
        assert sum(bool(each["status"]) for each in pods) >= 8
        if len(pods) < 10 and chance.random() < 0.3:
            pods.append(pod(f"new-{number}", created="6") | {"status": {}})
        elif chance.random() < 0.3:
            chance.choice(pods)["status"] = pod()["status"]
    assert not [each for each in pods if each["metadata"]["name"].startswith("old")]


def test_pods_that_were_broken_before_and_a_workload_that_shrinks_hold_nothing_up():
    schedule, broken = Schedule("1"), {"status": {}}
    assert len(turn(schedule, [pod("a"), pod("b"), pod("c") | broken], 3).candidates) == 2
    assert turn(schedule, [pod("d", "6"), pod("e", "6") | broken], 2).is_done
