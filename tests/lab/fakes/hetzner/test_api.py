"""The fake Hetzner Cloud, as Hetzner's own client library and the API's specification see it."""

import json
import threading

import hcloud
import pytest
from hcloud.actions import ActionFailedException
from hcloud.firewalls import FirewallResource, FirewallResourceLabelSelector, FirewallRule
from hcloud.images import Image
from hcloud.load_balancer_types import LoadBalancerType
from hcloud.load_balancers import (
    LoadBalancerAlgorithm,
    LoadBalancerHealthCheck,
    LoadBalancerService,
    LoadBalancerTarget,
    LoadBalancerTargetLabelSelector,
)
from hcloud.locations import Location
from hcloud.networks import NetworkRoute, NetworkSubnet
from hcloud.server_types import ServerType
from hcloud.servers import ServerCreatePublicNetwork

from slipway.lab.core.units import wait_until
from slipway.lab.fakes.hetzner import kinds
from slipway.lab.fakes.hetzner.api import Call, body_model
from tests.support.fakes import hetzner_spec

FSN1 = Location(name="fsn1")
SUBNET = NetworkSubnet("10.0.0.0/24", "cloud", "eu-central")
PRIVATE = ServerCreatePublicNetwork(enable_ipv4=False, enable_ipv6=False)


def done(*actions):
    for action in actions:
        action.wait_until_finished()


def server(client, name, size="cx23", **more):
    made = client.servers.create(name, ServerType(name=size), Image(name="debian-13"), **{"location": FSN1, **more})
    done(made.action, *made.next_actions)
    return client.servers.get_by_id(made.server.id)


def network(client):
    made = client.networks.create("net", "10.0.0.0/16")
    done(made.add_subnet(SUBNET))
    return made


def balancer(client, **more):
    return client.load_balancers.create("lb", LoadBalancerType(name="lb11"), location=FSN1, **more).load_balancer


def refusal(call, *arguments, **more):
    with pytest.raises(hcloud.APIException) as caught:
        call(*arguments, **more)
    return caught.value.code


def fill(api, count, **more):
    for number in range(count):
        body = {"name": f"s{number}", "server_type": "cx23", "image": "debian-13", "start_after_create": False}
        api.call("POST", "/servers", body | more)


def test_each_request_that_the_fake_takes_is_in_the_specification(data):
    spec, seen = hetzner_spec.load(data), 0
    for path, kind in kinds.BY_PATH.items():
        actions = {("POST", f"/{path}/1/actions/{name[3:]}"): name for name in dir(kind) if name.startswith("do_")}
        for request, name in {("POST", f"/{path}"): "create", ("PUT", f"/{path}/1"): "edit", **actions}.items():
            described, model = hetzner_spec.operation(spec, *request), body_model(getattr(kind, name))
            assert bool(model) == ("requestBody" in described), request
            if model:
                assert (
                    model.model_fields.keys()
                    <= hetzner_spec.schema(spec, described["requestBody"])["properties"].keys()
                )
                seen += 1
    assert seen > 30


def test_the_check_against_the_specification_finds_faults(data):
    wrong = Call("POST", "/ssh_keys?colour=red", {"name": 1}, 201, {"ssh_key": {}})
    found = "\n".join(hetzner_spec.faults(data, [wrong]))
    assert all(part in found for part in ("no parameter colour", "'public_key' is a required", "'id' is a required"))


def test_a_project_is_built_changed_and_emptied(api, client):
    key = client.ssh_keys.create("key", "ssh-ed25519 AAAAC3Nz comment")
    net, group = network(client), client.placement_groups.create("group", "spread").placement_group
    done(net.add_route(route := NetworkRoute("0.0.0.0/0", "10.0.0.253")))
    address = client.primary_ips.create(type="ipv4", name="kept", location=FSN1).primary_ip
    everyone = [FirewallResource("label_selector", label_selector=FirewallResourceLabelSelector("role"))]
    rule = FirewallRule("in", "tcp", ["192.0.2.0/24"], port="22")
    firewall = client.firewalls.create("wall", [rule], resources=everyone).firewall
    own = {"ssh_keys": [key], "placement_group": group, "labels": {"role": "a"}}
    first = server(client, "first", public_net=ServerCreatePublicNetwork(ipv4=address), **own)
    done(first.attach_to_network(net, ip="10.0.0.9"))
    second = server(client, "second", "cax11", public_net=PRIVATE, networks=[net], **own)
    first.reload()
    assert (first.public_net.ipv4.ip, first.private_net[0].ip, first.status) == (address.ip, "10.0.0.9", "running")
    assert (second.public_net.ipv4, second.private_net[0].ip, second.image.architecture) == (None, "10.0.0.2", "arm")
    assert [len(each.public_net.firewalls) for each in (first, second)] == [1, 0]

    front, check = balancer(client), LoadBalancerHealthCheck("tcp", 80, 3, 1, 1)
    selected = LoadBalancerTarget("label_selector", label_selector=LoadBalancerTargetLabelSelector("role=a"))
    selected.use_private_ip = True
    assert refusal(front.add_target, selected) == "load_balancer_not_attached_to_network"
    done(front.attach_to_network(net), front.add_target(selected), front.disable_public_interface())
    done(front.add_service(service := LoadBalancerService("tcp", 443, 80, False, check)))
    assert refusal(front.add_service, service) == "source_port_already_used"
    done(front.update_service(LoadBalancerService("tcp", 443, 81, False, check)), front.enable_public_interface())
    done(front.change_type(LoadBalancerType(name="lb21")), front.change_algorithm(LoadBalancerAlgorithm("round_robin")))
    front.reload()
    assert (front.services[0].destination_port, front.load_balancer_type.name) == (81, "lb21")
    assert len(api.call("GET", f"/load_balancers/{front.id}")["load_balancer"]["targets"][0]["targets"]) == 2

    volume = client.volumes.create(10, "data", server=first).volume
    assert refusal(volume.delete) == "resource_in_use"
    assert (refusal(firewall.delete), refusal(address.delete)) == ("resource_in_use", "must_be_unassigned")
    done(first.change_protection(delete=True, rebuild=True))
    assert refusal(first.delete) == "protected"
    done(first.change_protection(delete=False, rebuild=False), volume.detach())
    assert first.update(name="renamed").name == "renamed"
    for listed in (client.firewalls, client.networks, client.placement_groups, client.primary_ips, client.volumes):
        assert listed.get_all()
    done(front.delete_service(service), front.remove_target(selected), front.detach_from_network(net))
    done(second.detach_from_network(net), first.delete(), *firewall.remove_from_resources(everyone))
    done(second.delete(), net.delete_route(route))
    assert api.project.contents()["primary_ips"] == ["kept"]
    for each in (front, volume, firewall, address, group, net, key):
        each.delete()
    assert api.project.contents() == {}


def test_the_catalogue_has_prices_and_what_is_sold_out_or_retired(api, client):
    api.project.offer.sold_out.add(("cx33", "fsn1"))
    api.project.offer.retired["cpx11"] = 30
    stock = {each.location.name: each.available for each in client.server_types.get_by_name("cx33").locations}
    assert stock == {"fsn1": False, "nbg1": True, "hel1": True}
    assert refusal(server, client, "a", "cx33") == "resource_unavailable"
    assert server(client, "a", "cx33", location=Location(name="nbg1")).location.network_zone == "eu-central"
    assert refusal(server, client, "b", "cx22") == refusal(server, client, "b", location=Location(name="ash"))
    assert server(client, "b", "cpx11").server_type.locations[0].deprecation.unavailable_after
    assert client.images.get_by_name_and_architecture("ubuntu-24.04", "arm").architecture == "arm"
    assert [each.max_targets for each in client.load_balancer_types.get_all()] == [25, 75, 150]
    assert client.request("GET", "/pricing")["pricing"]["primary_ips"][0]["prices"][0]["price_monthly"]["net"]
    assert refusal(client.request, "GET", "/datacenters") == "deprecated_api_endpoint"


def test_lists_come_in_pages(api, client):
    fill(api, 7)
    api.page_size = 3
    assert [each.name for each in client.servers.get_all()] == [f"s{number}" for number in range(7)]
    assert len(api.calls) == 3


@pytest.mark.parametrize(
    ("selector", "names"),
    [
        *[("env", "ab"), ("!env", "c"), ("env=prod", "a"), ("env==prod", "a"), ("env!=prod", "bc")],
        *[("env in (prod, test),x.io/y", "b"), ("env notin (prod,test)", "c"), ("x.io/y=", "b")],
    ],
)
def test_label_selectors(client, selector, names):
    for name, labels in {"a": {"env": "prod"}, "b": {"env": "test", "x.io/y": ""}, "c": {}}.items():
        client.placement_groups.create(name, "spread", labels)
    assert "".join(each.name for each in client.placement_groups.get_all(label_selector=selector)) == names


def test_bad_input_is_refused_and_changes_nothing(api, client):
    assert refusal(client.servers.get_all, label_selector="a=b=c") == "invalid_input"
    assert refusal(server, client, "a", labels={"a": "not valid"}) == refusal(server, client, "a_b") == "invalid_input"
    assert refusal(server, client, "a", user_data="é" * (16 * 1024 + 1)) == "invalid_input"
    assert refusal(server, client, "a", public_net=PRIVATE) == "invalid_input"
    assert api.project.contents() == {}
    server(client, "a", user_data="x" * 32 * 1024)
    assert refusal(server, client, "a") == "uniqueness_error"


def test_an_action_takes_time_and_locks_its_server(api, client):
    machine, booted = server(client, "a", start_after_create=False), threading.Event()
    api.project.hardware.boot = lambda _: booted.wait(10)
    action = machine.power_on()
    assert (client.actions.get_by_id(action.id).status, refusal(machine.power_off)) == ("running", "locked")
    booted.set()
    done(action)
    assert client.servers.get_by_id(machine.id).status == "running"


def test_a_failed_action_changes_nothing(api, client):
    api.project.failing = {"create_server": 1, "delete_server": 1}
    with pytest.raises(ActionFailedException):
        server(client, "a")
    assert api.project.contents() == {}
    machine = server(client, "a")
    with pytest.raises(ActionFailedException):
        done(machine.delete())
    assert client.servers.get_by_name("a").status == "running"


def test_tokens_and_the_rate_limit(api, client):
    def ask(token=api.token, method="GET"):
        status, headers, text = api.respond(method, "/v1/ssh_keys", f"Bearer {token}", b"{}")
        return status, json.loads(text).get("error", {}).get("code"), headers["RateLimit-Remaining"]

    api.requests_left, api.refill, api.read_only = 2, 0, True
    assert ask("another") == (401, "unauthorized", "2")
    assert [ask(method="POST"), ask(), ask()] == [
        (403, "token_readonly", "1"),
        (200, None, "0"),
        (429, "rate_limit_exceeded", "0"),
    ]
    api.refill = 1000
    api.refuse("GET /locations", "rate_limit_exceeded")
    assert client.locations.get_all()  # the library tries again
    assert [call.status for call in api.calls[-2:]] == [429, 200]


def test_a_subnet_in_use_cannot_be_deleted(client):
    front = balancer(client, network=(net := network(client)))
    assert refusal(net.delete_subnet, SUBNET) == "service_error"
    front.delete()
    done(net.delete_subnet(SUBNET))


def test_a_group_holds_ten_servers_and_a_project_has_a_limit(api, client):
    group = client.placement_groups.create("group", "spread").placement_group
    fill(api, 10, placement_group=group.id)
    assert refusal(server, client, "eleventh", placement_group=group) == "service_error"
    api.project.offer.limits["servers"] = 10
    assert refusal(server, client, "eleventh") == "resource_limit_exceeded"


def test_a_network_and_a_balancer_hold_only_so_many(api, client, monkeypatch):
    monkeypatch.setattr(kinds.networks, "MOST_ATTACHED", 27)
    front = balancer(client, network=(net := network(client)))
    fill(api, 26, networks=[net.id])
    assert refusal(server, client, "more", networks=[net]) == "resource_limit_exceeded"
    *targets, last = ({"type": "server", "server": {"id": each["id"]}} for each in api.project["servers"])
    for target in targets:
        api.call("POST", path := f"/load_balancers/{front.id}/actions/add_target", target)
    assert refusal(client.request, "POST", path, json=last) == "resource_limit_exceeded"


def test_a_new_type_needs_a_stopped_server_and_power_cuts_are_noted(api, client):
    machine = server(client, "a")
    assert refusal(machine.change_type, ServerType(name="cx33"), True) == "server_not_stopped"
    done(machine.shutdown())
    assert wait_until(lambda: client.servers.get_by_id(machine.id).status == "off", 10)
    assert refusal(machine.change_type, ServerType(name="cax21"), True) == "invalid_server_type"
    done(machine.change_type(ServerType(name="cx33"), True))
    assert (client.servers.get_by_id(machine.id).status, api.project.power_cuts) == ("running", [])
    done(machine.power_off())
    assert refusal(machine.change_type, ServerType(name="cx23"), False) == "invalid_server_type"
    assert api.project.power_cuts == ["a"]
