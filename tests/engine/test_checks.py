"""The checks before and after a join: the real engine and provider, on fake hosts."""

import json

RIP_GROUP_IN_HEX = "e0000009"


def test_hosts_are_checked_before_they_are_touched_by_the_command_and_by_up(simulated, world):
    project = simulated("cp-1", "w-1", up=False)
    world.dropped, world["w-1"].more_facts = [RIP_GROUP_IN_HEX], ["firewall=ufw"]
    report = json.loads(project.slipway("check", "--json", ok=False).stdout)
    found = [(each["host"], each["check"]) for each in report["problems"]]
    assert found == [("cp-1", "network"), ("w-1", "firewall"), ("w-1", "network")]
    refusal = project.up(ok=False)
    assert all(each["problem"] in refusal and each["remedy"] in refusal for each in report["problems"])
    assert not world.events

    world.dropped, project.config["cluster"]["firewall"] = [], {"manage": True}
    project.up()
    assert world.only("firewall") == ["firewall w-1"]
    assert world.network_tests == 1
    assert all(
        not {"preflight", "roster"} & each.get("inputs", {}).keys()
        for each in project.resources(("Identity", "NetworkCheck"))
    )

    world.events.clear()
    world["w-2"].machine_id = world["w-1"].machine_id
    project.config["nodes"]["w-2"] = world.node("w-2")
    assert "w-1, w-2 machine id error" in project.slipway("check", ok=False)
    assert "w-2: w-1 and w-2 share the machine id" in project.up(ok=False)
    world["w-2"].machine_id, world.dropped = "new", [RIP_GROUP_IN_HEX]
    assert "w-2: the network does not deliver multicast" in project.up(ok=False)
    assert not world.only("join")

    world.power_off("w-1")
    world["w-1"].key = world["w-2"].key
    world.power_on("w-1")
    assert "w-1 login error the host key" in project.slipway("check", ok=False)


def test_every_run_fails_after_a_join_until_pod_traffic_passes(simulated, world):
    project = simulated("cp-1", "w-1", "w-2")
    project.config["nodes"]["w-1"]["labels"] = {"rack": "a"}
    project.up()
    assert world.network_tests == 1

    world.blocked = {"w-1"}
    project.config["nodes"]["w-3"] = world.node("w-3")
    assert "slipway:index:NetworkCheck cluster update" in project.preview()
    for _ in range(2):
        failure = project.up(ok=False)
        assert "w-1: no traffic passes between its pods and those of cp-1, w-3; likely cause:" in failure
        assert "w-3: no traffic" not in failure
        assert not world.tests_network

    del project.config["nodes"]["w-1"]
    world.power_off("w-2")
    assert "w-2: the pod that tests the network does not run there: the node is not Ready" in project.up()
    project.assert_settled()


def test_the_pods_of_the_network_test_start_during_a_join_and_are_deleted_if_it_fails(simulated, world):
    project = simulated("cp-1")
    project.config["nodes"]["w-1"] = world.node("w-1")
    world.pauses["join"], world.faults["join w-1"] = lambda: world.tests_network, lambda _: "error: no luck"
    assert "no luck" in project.up(ok=False)
    assert (world.tests_network, world.network_tests) == (False, 2)

    world.faults.clear()
    project.up()
    assert (world.tests_network, world.network_tests) == (False, 3)

    world.pauses.clear()
    project.config["cluster"]["ignorePreflightErrors"] = ["PodNetwork"]
    project.config["nodes"]["w-2"] = world.node("w-2")
    project.up()
    assert (world.tests_network, world.network_tests) == (False, 3)


def test_the_network_test_follows_pods_that_have_changed_since_they_started(simulated, world):
    project = simulated("cp-1", "w-1", "w-2")
    project.config["nodes"]["w-3"] = world.node("w-3")
    listed, listings = world.test_pod, []

    def changing(name):
        listings.append(name)
        pod = listed(name)
        if name == "w-1" and listings.count(name) < 3:  # it is restarted
            pod["status"]["podIPs"] = [{"ip": world.wrong_pod_addresses["earlier"]}]
        if name == "w-2" and listings.count(name) >= 3:  # it has gone down
            pod["status"] = {}
        return pod

    world.wrong_pod_addresses = {"w-3": "10.88.0.2", "earlier": f"{world.pod_address('w-1')}9"}
    world.test_pod, world.blocked = changing, {"w-2"}
    assert "w-2: the pod that tests the network does not run there" in project.up()
    assert "w-3" not in world.wrong_pod_addresses
