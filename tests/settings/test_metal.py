import copy

import pytest

from slipway.settings.core import loader
from slipway.settings.core.stackfile import StackFile
from slipway.settings.load_balancer import resolved as load_balancer_resolved
from slipway.settings.metal import resolved as metal_resolved
from tests.support.project import ROOT

PROJECT = "3f2d8c1e-5b7a-4c9d-8e6f-0a1b2c3d4e5f"
STACK = {
    "cluster": {"version": "1.34.3"},
    "metal": {"authToken": "key", "metro": "dc"},
    "nodes": {"cp-1": {"role": "control-plane"}, "w-1": {}},
    "calico": {},
}
SCALED = {"autoscaler": {}, "pools.burst": {"max": 3}}
EXISTING = {"cluster": None, "kubeconfig": "config", "calico.attach": "manifest", "metal.projectId": PROJECT}
RESERVED = {"loadBalancer": {}, "metal.reservedIps": 4}


def read(*edits):
    sections = copy.deepcopy(STACK)
    for path, value in (item for edit in edits for item in copy.deepcopy(edit).items()):
        *parents, key = path.split(".")
        holder = sections
        for parent in parents:
            holder = holder.setdefault(parent, {})
        holder[key] = value
    return loader.read({name: section for name, section in sections.items() if section is not None})


@pytest.mark.parametrize("name", ["metal", "metal-existing"])
def test_the_examples_are_free_of_faults(name):
    assert StackFile.load(ROOT / "examples" / f"{name}.yaml").read().issues == []


@pytest.mark.parametrize(
    ("edits", "said"),
    [
        ([{"metal.metro": "dc13"}], "metal.metro: dc13 is a facility, and Metal places devices only by metro; use dc"),
        ([{"metal.metro": None, "metal.facility": "dc13"}], "metal.facility: unknown key; did you mean `metro`?"),
        ([{"metal.metro": "EWR1"}], "use ny"),
        ([{"metal.metro": "Washington"}], "metal.metro: 'Washington' is not a metro's code"),
        ([{"metal.authToken": None}], "is missing; store it with `pulumi config set --secret --path slipway:metal.au"),
        ([{"metal.bgpPassword": "Short1"}], "metal.bgpPassword: Metal takes 10 to 20"),
        ([{"metal.bgpPassword": "no0capitals0here"}], "metal.bgpPassword: Metal takes"),
        ([{"metal.bgpPassword": "With-0-punctuation"}], "metal.bgpPassword: Metal takes"),
        ([{"metal.projectId": "my-project"}], "metal.projectId: 'my-project' is not an id"),
        ([{"metal.projectId": PROJECT, "metal.projectName": "x"}], "metal.projectName: is for a new project"),
        ([{"metal.operatingSystem": "flatcar_stable"}], "Slipway cannot prepare flatcar_stable"),
        ([{"metal.tags": "k8s-nodepool-burst"}], "metal.tags[0]: the autoscaler deletes devices with such tags"),
        ([RESERVED, {"metal.reservedIps": 3}], "Metal reserves 1, 2, 4"),
        ([{"metal.reservedIps": 4}], "metal.reservedIps: nothing would hand them out"),
        ([RESERVED, {"loadBalancer.addresses": "203.0.113.0/28"}], "pool default has addresses already"),
        ([RESERVED, {"loadBalancer.mode": "layer2"}], "loadBalancer.mode: Metal's devices share no link"),
        ([RESERVED, {"nodes.w-1.role": "control-plane", "nodes.cp-3": {"role": "control-plane"}}], "no node would"),
        ([{"loadBalancer.speaker": "calico"}], "metal.reservedIps: is missing"),
        ([{"calico": None}], "cluster.network: the routed network needs a link that nodes share"),
        ([{"calico.encapsulation": "None"}], "Metal routes no pod addresses"),
        ([{"cluster.virtualIp": "192.0.2.9"}], "cluster.virtualIp: VRRP does not work"),
        ([{"cluster.endpoint": "api.example.net", "metal.reserveEndpoint": True}], "`cluster.endpoint` is set too"),
        ([{"pools.cp": {"count": 3, "role": "control-plane"}}], "nodes.cp-1: is a node of the pool cp too"),
        ([{"bgp.peers.tor": {"address": "192.0.2.1", "asn": 1}}], "Metal tells each device its routers"),
        ([{"nodes.w-1.address": "192.0.2.5"}], "nodes.w-1.address: Metal makes this machine"),
        ([{"nodes.w-1.asn": 65001}], "one AS number"),
        ([{"ssh.user": "ops"}], "ssh.user: Slipway logs in to devices as root"),
        ([{"lab": {}}], "lab: and `metal` both make machines"),
        ([{"nodes.w-1.metal.hardwareReservationId": "prefer"}], "only the autoscaler can fall back"),
        (
            [{"pools.db": {"count": 2, "metal": {"hardwareReservationId": PROJECT}}}],
            "pools.db.metal.hardwareReservationId: is one server, and db-1 has it",
        ),
        ([{"pools.a": {}}], "pools.a: has no size"),
        ([{"pools.a": {"count": 1, "max": 2}}], "keep one of the two"),
        ([{"pools.a": {"count": 3, "exclude": [2]}}], "write whole names, as in a-2"),
        ([{"pools.a": {"max": 2}}], "pools.a.max: needs the autoscaler"),
        ([{"autoscaler": {}}], "autoscaler: has nothing to scale"),
        ([SCALED, {"pools.burst.min": 4}], "pools.burst.max: must be at least 4"),
        ([SCALED, {"pools.burst.role": "control-plane"}], "the autoscaler makes only workers"),
        ([SCALED, {"pools.burst.labels": {"node-role.kubernetes.io/gpu": ""}}], "forbids it this prefix"),
        ([SCALED, {"pools.burst.labels": {"pool": "x"}}], "finds a node's pool by this label"),
        ([SCALED, {"autoscaler.extraArgs": {"v": 4}}], "logs the token"),
        ([SCALED, {"autoscaler.extraArgs": {"scale-down-unneeded-time": "1m"}}], "autoscaler.scaleDownUnneededTime"),
        ([SCALED, {"autoscaler.extraArgs": {"write-status-configmap": False}}], "waits for the status"),
        ([SCALED, {"autoscaler.expander": "cheapest"}], "'cheapest' is not known"),
        ([SCALED, {"cluster.podCidr": "172.16.0.0/22"}], "room for 4 of the 5 nodes"),
        ([EXISTING, RESERVED, {"metal.projectId": None}], "metal.projectId: is missing"),
        ([EXISTING, RESERVED, {"nodes": None}], "nodes: is missing; list the workers by their hostnames"),
        ([EXISTING, RESERVED, {"metal.size": "c3.small.x86"}], "metal.size: is for a cluster that Slipway builds"),
        ([EXISTING, {"loadBalancer": {}}], "metal.reservedIps: is missing"),
    ],
)
def test_one_mistake_gives_one_fault_with_the_way_out(edits, said):
    (issue,) = read(*edits).errors
    assert said in str(issue)


@pytest.mark.parametrize(
    ("edits", "said"),
    [
        ([{"cluster.podCidr": "10.244.0.0/16"}], "cluster.podCidr: Metal may give devices private addresses in it"),
        ([SCALED, {"pools.burst.max": 9}], "only the first 10 devices"),
        ([SCALED, {"pools.burst.size": "m4.large.x86"}], "cannot grow the pool from no node"),
        (
            [SCALED, {"pools.burst.labels": {"a": "b"}}],
            "have pods select `pool: burst` and nothing else, or set `min: 1`",
        ),
        ([SCALED, {"pools.burst.taints": ["a:NoSchedule"]}], "also grows for pods that do not tolerate these"),
        ([SCALED, {"pools.burst.size": "c3.large.arm64"}], "selects arm64 cannot grow the pool from no node"),
        ([SCALED, {"autoscaler.scaleDownUnneededTime": "12h"}], "no node would ever go"),
    ],
)
def test_the_autoscalers_traps_are_warned_of(edits, said):
    (issue,) = read(*edits).issues
    assert issue.warning
    assert said in str(issue)


def test_a_pool_that_keeps_a_node_may_have_labels_taints_and_any_architecture():
    pool = {"min": 1, "max": 3, "size": "c3.large.arm64", "labels": {"a": "b"}, "taints": ["a:NoSchedule"]}
    assert read(SCALED, {"pools.burst": pool}).issues == []


def test_values_are_taken_as_people_type_them():
    typed = {"metal.metro": " DC", "metal.authToken": "key\r\n", "metal.projectId": PROJECT.upper()}
    typed |= {"metal.billingCycle": "Monthly", "metal.reservedIps": "8", "autoscaler.expander": "Price, least_waste"}
    settings = read(SCALED, RESERVED, typed).require()
    assert (settings.metal.metro, settings.metal.project_id, settings.metal.billing_cycle) == ("dc", PROJECT, "monthly")
    assert (settings.metal.auth_token.get_secret_value(), settings.metal.reserved_ips) == ("key", {"default": 8})
    assert settings.autoscaler.flags["expander"] == "price,least-waste"
    assert (settings.pod_cidr, settings.service_cidr) == ("172.16.0.0/12", "192.168.0.0/16")


def test_one_node_of_a_pool_is_taken_out_or_made_special_by_name():
    pool = {"count": 3, "exclude": "general-2", "labels": {"tier": "web"}}
    assert sorted(read({"pools.general": pool}).require().nodes) == ["cp-1", "general-1", "general-3", "w-1"]
    nodes = read({"pools.general": pool, "nodes.general-2": {"size": "m3.large.x86"}}).require().nodes
    assert (nodes["general-2"].size, nodes["general-3"].labels) == ("m3.large.x86", {"tier": "web"})


def test_pools_need_machines_to_be_made_and_the_lab_makes_counted_ones():
    pools = {"cp": {"count": 1, "role": "control-plane"}, "w": {"count": 2}}
    assert sorted(loader.read({"lab": {}, "pools": pools}).require().nodes) == ["cp-1", "w-1", "w-2"]
    (issue,) = loader.read({"cluster": {"version": "1.34.3"}, "pools": pools}).errors
    assert "need something that makes machines" in str(issue)


@pytest.mark.parametrize(
    ("edit", "controller", "speaker"),
    [
        ({"loadBalancer": {}}, True, "metallb"),
        ({"loadBalancer.speaker": "kube-vip"}, True, "kube-vip"),
        (RESERVED, False, "calico"),
        (RESERVED | {"calico": None, "cilium": {}}, False, "cilium"),
        ({"loadBalancer.addresses": "203.0.113.0/28"}, False, "calico"),
        ({}, False, None),
    ],
)
def test_addresses_have_exactly_one_owner(edit, controller, speaker):
    settings = read(edit).require()
    assert (metal_resolved.controller_reserves(settings), load_balancer_resolved.speaker_of(settings)) == (
        controller,
        speaker,
    )
