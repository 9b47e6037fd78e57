"""Which servers a run replaces."""

from types import SimpleNamespace

import pytest

from slipway.errors import SlipwayError
from slipway.provider.guards.replacement import ReplacementGuard
from slipway.settings.hetzner import rollout
from tests.components.machines.hetzner.stacks import POOLS, build, settings, state_of
from tests.support.mocks import revealed

NEW = {"image": "debian-13"}
RUN = SimpleNamespace(session=SimpleNamespace(restoring=False))


@pytest.fixture(scope="module")
def first():
    return build()


def replaced(graph):
    servers = {key.removeprefix("Server hetzner-"): each.request for key, each in graph.items() if "Server " in key}
    for request in servers.values():
        assert request.deleteBeforeReplace
        # Either it is replaced, or nothing that would cut its power or replace it reaches the provider.
        ignored = {"serverType", "publicNets", "userData", "image", "networks"} <= {*request.ignoreChanges}
        assert ignored != ("labels" in request.replaceOnChanges)
    return sorted(name for name, request in servers.items() if request.replaceOnChanges)


def guard(before, after):
    ReplacementGuard().check(RUN, *(revealed(graph["Fleet hetzner"].inputs) for graph in (before, after)))


def plan(graph, hetzner=None, without=(), **sections):
    state = [{"urn": urn, **each} for urn, each in state_of(graph).items() if not urn.endswith(without)]
    return rollout.plan(settings(hetzner, **sections).require(), state)


def test_a_new_image_goes_a_node_at_a_time_and_control_planes_first(first):
    graph, order = first, []
    for _ in range(6):
        before, graph = graph, build(NEW, state_of(graph))
        guard(before, graph)
        order.append(replaced(graph))
    assert order == [["cp-1"], ["cp-2"], ["cp-3"], ["web-1"], ["web-2"], []]
    assert {server["image"] for name, server in graph.of("Server").items() if "bastion" not in name} == {"debian-13"}


def test_a_node_is_drained_and_its_server_shut_down_before_the_deletion(first):
    assert first["Server hetzner-web-1"].inputs["shutdownBeforeDeletion"]
    node = first["Node cluster-web-1"]
    assert any(urn.endswith("::hetzner-web-1") for urn in node.request.propertyDependencies["machineId"].urns)


def test_a_server_that_waits_keeps_its_reserved_address():
    before = build(pools=POOLS | {"web": {"count": 2, "hetzner": {"reservedAddress": True}}})
    after = build(state=state_of(before))
    assert (replaced(after), sorted(after.of("PrimaryIp"))) == (
        ["web-1"],
        ["hetzner-bastion-fsn1", "hetzner-web-2-fsn1"],
    )


def test_the_only_control_plane_is_never_replaced():
    pools = {"cp": {"role": "control-plane", "count": 1}}
    before = build(pools=pools)
    with pytest.raises(SlipwayError, match="the only control plane"):
        guard(before, build(NEW, state_of(before), pools=pools))


@pytest.mark.parametrize(
    ("hetzner", "sections", "without", "expected"),
    [
        ({"size": "cx43"}, {}, (), set()),
        ({"size": "cax21"}, {}, (), {"cp-1"}),
        ({"publicAddresses": False}, {}, (), {"cp-1"}),
        ({"location": ["fsn1", "nbg1"]}, {}, (), {"cp-2"}),
        ({"size": "cx43"}, {}, ("Host::cluster-web-2", "Node::cluster-web-2"), {"web-2"}),
        (NEW, {}, ("Node::cluster-web-2",), {"web-2"}),
        (NEW, {}, ("Server::hetzner-cp-3",), set()),
        (NEW, {"pools": POOLS | {"web": {"count": 1}}}, (), set()),
        (NEW, {"pools": POOLS | {"web": {"count": 3}}}, (), set()),
        (NEW | {"bastion": {"size": "cx33"}}, {}, (), {"bastion"}),
        (NEW, {"cluster": {"version": "1.34.3", "upgrade": {"canaries": ["web-2"]}}}, (), {"web-2"}),
        (
            {},
            {
                "cluster": {"version": "1.34.3", "upgrade": {"maxUnavailable": 2}},
                "pools": POOLS | {"web": {"count": 2, "hetzner": NEW}},
            },
            (),
            {"web-1", "web-2"},
        ),
    ],
)
def test_a_run_replaces_no_more_than_the_cluster_can_spare(first, hetzner, sections, without, expected):
    assert plan(first, hetzner, without, **sections).replaced.keys() == expected


def test_labels_that_someone_removed_replace_nothing(first):
    state = [{"urn": urn, **each} for urn, each in state_of(first).items()]
    for each in state:
        each["outputs"]["labels"] = None
    found = rollout.plan(settings().require(), state)
    assert (found.replaced, found.waiting) == ({}, [])


def marked(graph, marks):
    """The state after a run that failed. `marks` has more fields for the resources whose URNs end in its keys."""
    state = [{"urn": urn, **each} for urn, each in state_of(graph).items()]
    return [each | next((it for end, it in marks.items() if each["urn"].endswith(end)), {}) for each in state]


def test_no_other_server_is_replaced_until_a_successor_has_joined(first):
    after = build(NEW, state_of(first))
    state = marked(after, {"Node::cluster-cp-1": {"pendingReplacement": True}})
    found = rollout.plan(settings(NEW).require(), state)
    assert (found.replaced, found.waiting[0]) == ({}, "cp-2")


@pytest.mark.parametrize(
    "mark", [{"initErrors": ["locked"]}, {"pendingReplacement": True}, {"outputs": {"serverType": "cx23"}}]
)
def test_a_server_that_was_not_finished_is_replaced_unless_a_node_runs_on_it(first, mark):
    marks = {f"Server::hetzner-{name}": mark for name in ("bastion", "cp-1", "web-1")}
    state = marked(first, marks | {"::cluster-web-1": {"pendingReplacement": True}})
    assert rollout.plan(settings().require(), state).replaced.keys() == {"bastion", "web-1"}
