"""A rehearsal on the lab's fake Metal, and a way into its account, its devices and its routers."""

import json

from slipway.errors import SlipwayError
from slipway.lab.core import system, units
from slipway.lab.fakes.metal.site import Site
from slipway.provider.metal.api import Metal
from tests.support.fakes import metal
from tests.support.project import eventually
from tests.support.rehearsal import Rehearsal


class OnMetal(Rehearsal):
    @property
    def site(self):
        return Site(self.lab)

    @property
    def api(self):
        return Metal(self.site.plan.token, f"http://127.0.0.1:{self.site.loopback_ports.api}")

    def records(self, kind):
        return list(json.loads(self.site.state_file.read_text())[kind].values())

    def machine(self, hostname):
        return self.site.machines()[
            next(each["id"] for each in self.records("devices") if each["hostname"] == hostname)
        ]

    def assert_announced(self, address, hostnames):
        """By exactly these devices, to every router."""
        wanted = {self.machine(hostname).address for hostname in hostnames}

        def learnt():
            tables = (str(100 + number) for number, _ in enumerate(self.site.routers, 1))
            shown = (["ip", "-json", "route", "show", "table", table, "to", "match", address] for table in tables)
            try:
                routes = [json.loads(system.run(*self.lab.enter(), *command)) for command in shown]
            except SlipwayError:  # a table exists once it has had a route
                return None
            return [{hop["gateway"] for route in each for hop in route.get("nexthops", [route])} for each in routes]

        assert units.wait_until(lambda: learnt() == [wanted] * len(self.site.routers), 180, 1), learnt()

    def outsider(self):
        """A namespace that only the routers' side leads to. Returns the start of a command that runs in it."""
        lab = self.lab
        lab._hold_namespace("outsider")
        link = f"link add outside type veth peer name eth0 netns {lab.unit('outsider').pid()}"
        lab.ip("net", link, "address add 192.0.2.1/24 dev outside", "link set outside up")
        lab.ip("outsider", "address add 192.0.2.2/24 dev eth0", "link set eth0 up", "route add default via 192.0.2.1")
        return lab.enter("outsider")

    def scale_up(self, pool, ending):
        config, environment = (
            metal.decoded(self.get("secret", f"cluster-autoscaler-{name}", "--namespace=kube-system"))
            for name in ("cloud-config", "join-token")
        )
        request = metal.device_request(config["cloud-config"], environment, pool, ending)
        device = self.api.call("POST", f"/projects/{request['project_id']}/devices", request)
        return device, eventually(lambda: self.usable_nodes().get(device["hostname"]), 420, 4)

    def may(self, account, *action):
        identity = f"--as=system:serviceaccount:kube-system:{account}"
        return self.inside("kubectl", "auth", "can-i", *action, identity, ok=None).code == 0
