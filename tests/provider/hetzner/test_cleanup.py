"""What a destroy removes beyond Pulumi's own resources, against fakes of Hetzner Cloud and of a cluster's API."""

import asyncio
from unittest.mock import AsyncMock

import pytest

from slipway.errors import SlipwayError
from slipway.lab.fakes.hetzner.project import RefusedError
from slipway.provider.addons import kube
from slipway.provider.addons.autoscaler.node_pool import NodePool
from slipway.provider.hetzner.api import Hetzner
from slipway.provider.hetzner.cleanup import SERVICE_LABEL, AutoscaledServers, Cleanup, CleanupMarks
from tests.provider.hetzner.project import add_network, add_server, protect
from tests.support.fakes import hetzner_spec

OURS, THEIRS = "prod-aaaaaa", "prod-bbbbbb"


@pytest.fixture
def network(api):
    return add_network(api, OURS)


@pytest.fixture
def cluster(monkeypatch):
    """The objects that the cluster lists. Once it is cleared, the cluster does not answer."""
    objects = {"persistentvolumes": [], "services": []}

    def call(_, method, path, *__):
        if not objects:
            raise kube.NoAnswerError("no answer from the cluster")
        return {"items": objects[path.rpartition("/")[2]]}

    monkeypatch.setattr(kube.Kube, "call", call)
    return objects


@pytest.fixture
def run(api, op, network):
    def run(handler, verb="delete", **inputs):
        usual = {
            "token": api.token,
            "identity": OURS,
            "network_id": str(network["id"]),
            "kubeconfig": "",
            "cluster_id": "",
        }
        spec = handler.spec.model_validate(usual | inputs)
        return asyncio.run(getattr(handler(), verb)(op, spec, *([None] if verb == "delete" else [])))

    return run


def add_balancer(api, name, network, labels=None):
    body = {"name": name, "load_balancer_type": "lb11", "location": "fsn1"}
    body |= {"labels": {SERVICE_LABEL: f"uid-{name}"} if labels is None else labels}
    return api.call("POST", "/load_balancers", body | ({"network": network["id"]} if network else {}))["load_balancer"]


def add_volume(api, cluster, name, *policies, owner=OURS, server=None):
    labels = {"slipway/cluster": owner, "pvc-namespace": "shop", "pvc-name": name}
    place = {"server": server["id"]} if server else {"location": "fsn1"}
    volume = api.call("POST", "/volumes", {"name": f"pvc-{name}", "size": 10, "labels": labels, **place})["volume"]
    source = {"driver": "csi.hetzner.cloud", "volumeHandle": str(volume["id"])}
    cluster["persistentvolumes"] += [{"spec": {"csi": source, "persistentVolumeReclaimPolicy": it}} for it in policies]
    return volume


def add_autoscaled(api, name, group, **more):
    return add_server(api, name, {"hcloud/node-group": group}, **more)


def test_pitfall_1_the_controllers_balancers_go_so_that_the_subnet_can(api, run, network, cluster, data):
    add_balancer(api, "web", network)
    add_balancer(api, "never-attached", None)
    add_balancer(api, "of-another-cluster", add_network(api, THEIRS))
    add_balancer(api, "of-another-cluster-unattached", None)
    add_balancer(api, "of-a-person", None, labels={})
    cluster["services"] += [{"metadata": {"uid": f"uid-{name}"}} for name in ("web", "never-attached")]
    subnet = ("POST", f"/networks/{network['id']}/actions/delete_subnet", {"ip_range": "10.0.0.0/24"})
    with pytest.raises(RefusedError):
        api.call(*subnet)

    run(CleanupMarks)
    run(Cleanup)
    api.call(*subnet)
    left = ["of-a-person", "of-another-cluster", "of-another-cluster-unattached"]
    assert (api.project.contents()["load_balancers"], hetzner_spec.faults(data, api.calls)) == (left, [])


def test_pitfall_2_autoscaled_servers_go_from_every_page_and_no_other_does(api, run, network, data):
    api.page_size = 3
    for number in range(8):
        add_autoscaled(api, f"ours-{number}", f"burst-fsn1-{number % 2}-{OURS}", networks=[network["id"]])
    add_autoscaled(api, "of-another-stack", f"burst-fsn1-1-{THEIRS}")
    add_server(api, "of-a-person")
    api.project.failing["delete_server"] = 2
    api.refuse("DELETE /servers/", "rate_limit_exceeded", 2)
    run(Cleanup)
    left = api.project.contents()
    assert left["servers"] == ["of-a-person", "of-another-stack"]
    assert (len(left["primary_ips"]), hetzner_spec.faults(data, api.calls)) == (4, [])


def test_only_volumes_that_the_cluster_would_delete_go_and_the_rest_are_named(api, op, run, cluster, data):
    add_volume(api, cluster, "cache", "Delete", server=add_autoscaled(api, "ours", f"burst-{OURS}"))
    orders = add_volume(api, cluster, "orders", "Retain")
    add_volume(api, cluster, "twice", "Delete", "Retain")
    add_volume(api, cluster, "released")
    add_volume(api, cluster, "borrowed", "Delete", owner=THEIRS)
    add_volume(api, cluster, "in-use", "Delete", server=add_server(api, "of-a-person"))
    protect(api, "volumes", add_volume(api, cluster, "protected", "Delete"))
    cluster["persistentvolumes"].append({"spec": {"local": {}}})
    run(CleanupMarks)
    run(Cleanup)
    kept = ["pvc-borrowed", "pvc-in-use", "pvc-orders", "pvc-protected", "pvc-released", "pvc-twice"]
    assert api.project.contents()["volumes"] == kept == [name for name in kept if name in " ".join(op.warnings)]
    assert f"the volume pvc-orders (id {orders['id']}, 10 GB, of the claim shop/orders)" in op.warnings[-1]
    assert hetzner_spec.faults(data, api.calls) == []


def test_without_the_clusters_api_all_goes_but_the_volumes(api, op, run, network, cluster):
    add_balancer(api, "web", network)
    add_volume(api, cluster, "orders", "Delete", server=add_autoscaled(api, "ours", f"burst-{OURS}"))
    cluster.clear()
    run(CleanupMarks)
    run(Cleanup)
    assert api.project.contents() == {"networks": [OURS], "volumes": ["pvc-orders"]}
    assert ("Every volume is kept" in op.warnings[0], "pvc-orders" in op.warnings[1]) == (True, True)


def test_a_destroy_that_was_given_up_leaves_no_mark_for_the_next(api, run, cluster):
    add_volume(api, cluster, "orders", "Delete")
    run(CleanupMarks)
    run(CleanupMarks, "create")
    run(Cleanup)
    assert [sorted(each["labels"]) for each in api.project["volumes"]] == [
        ["pvc-name", "pvc-namespace", "slipway/cluster"]
    ]


def test_what_a_person_has_protected_or_attached_stays_and_is_named(api, op, run, network):
    protect(api, "load_balancers", add_balancer(api, "web", network))
    protect(api, "servers", locked := add_autoscaled(api, "locked", f"burst-{OURS}"))
    add_autoscaled(api, "ours", f"burst-{OURS}")
    with pytest.raises(SlipwayError, match="still billed:\n  locked: it is protected\n"):
        run(Cleanup)
    assert (api.project.contents()["servers"], api.project["load_balancers"][0]["private_net"]) == (["locked"], [])
    assert ["the load balancer web, which is protected" in text for text in op.warnings] == [True]

    api.call("POST", f"/servers/{locked['id']}/actions/change_protection", {"delete": False, "rebuild": False})
    add_balancer(api, "api", network, {"slipway/cluster": OURS})
    add_balancer(api, "vpn", network, {})
    add_server(api, "database", networks=[network["id"]])
    with pytest.raises(SlipwayError, match=r"still holds the server database, the load balancer vpn\."):
        run(Cleanup)


def test_a_balancer_whose_deletion_fails_is_named(api, run, cluster):
    add_balancer(api, "web", None)
    cluster["services"].append({"metadata": {"uid": "uid-web"}})
    run(CleanupMarks)
    api.project.failing["delete_load_balancer"] = 1
    with pytest.raises(SlipwayError, match="action delete on web failed"):
        run(Cleanup)
    run(Cleanup)
    assert "load_balancers" not in api.project.contents()


def test_a_server_that_a_killed_run_has_left_is_named_and_not_deleted(api, run, network):
    add_server(api, "cp-1", {"slipway/cluster": OURS}, networks=[network["id"]])
    add_server(api, "of-another-stack", {"slipway/cluster": THEIRS})
    with pytest.raises(SlipwayError, match=r"still billed, .* killed: cp-1\."):
        run(Cleanup)
    assert api.project.contents()["servers"] == ["cp-1", "of-another-stack"]


def test_a_refused_token_is_no_reason_to_forget_servers(run):
    with pytest.raises(SlipwayError, match="Check hetzner.token"):
        run(Cleanup, token="revoked")


def test_a_group_that_leaves_is_drained_before_its_servers_go(api, run, monkeypatch):
    for number in (1, 2):
        add_autoscaled(api, f"server-{number}", f"burst-fsn1-{number}-{OURS}")
    group = {"group": f"burst-fsn1-2-{OURS}", "name": "burst", "version": "1.34.3"}
    monkeypatch.setattr(NodePool, "delete", AsyncMock(side_effect=[SlipwayError("a pod stays"), None]))
    with pytest.raises(SlipwayError, match="a pod stays"):
        run(AutoscaledServers, **group)
    assert api.project.contents()["servers"] == ["server-1", "server-2"]
    run(AutoscaledServers, **group)
    assert api.project.contents()["servers"] == ["server-1"]


def test_a_balancers_managed_certificate_goes_after_it(api, run, network, monkeypatch):
    """The fake has no certificates, so this test adds them."""
    add_balancer(api, "web", network)
    api.project["load_balancers"][0]["services"] = [{"listen_port": 443, "http": {"certificates": [1]}}]
    api.project.records["certificates"] = [
        {"id": number, "name": name, "labels": {SERVICE_LABEL: f"uid-{name}"}}
        for number, name in enumerate(("web", "of-another-cluster"), 1)
    ]
    deleted = AsyncMock(return_value=None)
    monkeypatch.setattr(Hetzner, "delete", deleted)
    monkeypatch.setattr(Cleanup, "_check_network_is_empty", AsyncMock())
    run(Cleanup)
    assert [call.args for call in deleted.await_args_list][1:] == [("certificates", 1)]
