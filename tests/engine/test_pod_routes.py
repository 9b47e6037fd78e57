"""The routed network's routes through edits and upgrades, on fake hosts."""

NETWORKS = {"podCidr": ["10.244.0.0/16", "fd00:10:244::/56"], "serviceCidr": ["10.96.0.0/16", "fd00:10:96::/112"]}


def test_a_node_keeps_ripng_only_until_it_hears_every_other_by_babel(simulated, world):
    project = simulated("cp-1", up=False, **NETWORKS)
    host = world["cp-1"]
    usual = host.do_observe_ipv6()
    host.do_observe_ipv6 = lambda **_: f"{usual}\nbird 2.0.12\nripng"
    assert "Allow UDP 6696" in project.up()
    assert all(name in host.files["/etc/bird/bird.conf"] for name in ("protocol babel", "protocol rip ng"))

    del host.do_observe_ipv6
    assert project.up().changes == {"~ Node cluster-cp-1"}
    assert "protocol rip ng" not in host.files["/etc/bird/bird.conf"]
    project.pulumi("preview", "--refresh", "--expect-no-changes")


def test_nodes_on_different_subnets_keep_their_routers(simulated, world):
    project = simulated("cp-1", "w-1", up=False)
    project.config["bgp"] = {"peers": {"tor": {"address": "198.51.100.1", "asn": 65530}}}
    project.up()
    for host in world.hosts.values():
        observe = host.do_observe
        host.do_observe = lambda observe=observe, **values: observe(**values).replace("/24", "/32")
    del project.config["bgp"]
    assert "w-1 is outside its subnet" in project.preview(ok=False)
    assert "their pods would lose each other" in project.pulumi("up", "--yes", "--skip-preview", ok=False)
    assert all("protocol bgp" in host.files["/etc/bird/bird.conf"] for host in world.hosts.values())
