"""Servers: what a new one needs, its power, and its interfaces."""

from ipaddress import IPv4Address
from typing import Literal

from slipway.lab.fakes.hetzner import requests
from slipway.lab.fakes.hetzner.kinds.balancers import LoadBalancers
from slipway.lab.fakes.hetzner.kinds.base import Protectable
from slipway.lab.fakes.hetzner.kinds.firewalls import Firewalls, is_public
from slipway.lab.fakes.hetzner.kinds.networks import Networks
from slipway.lab.fakes.hetzner.kinds.server_parts import PlacementGroups, PrimaryIps
from slipway.lab.fakes.hetzner.offer import TRAFFIC, Record, timestamp
from slipway.lab.fakes.hetzner.project import RefusedError, invalid

GROUP_SIZE = 10


class Servers(Protectable):
    path, busy = "servers", "locked"

    def derived(self, record: Record) -> Record:
        project, key = self.project, record["id"]
        firewalls = [{"id": each["id"], "status": "applied"} for each in Firewalls(project).of(record)]
        group = record["_group"] and PlacementGroups(project).view(project.find("placement_groups", record["_group"]))
        balancers = [each["id"] for each in project["load_balancers"] if key in LoadBalancers(project).backends(each)]
        return {
            "public_net": record["public_net"] | {"firewalls": firewalls, "floating_ips": []},
            "placement_group": group,
            "load_balancers": balancers,
            "volumes": [each["id"] for each in project["volumes"] if each["server"] == key],
        }

    def _orderable(self, name: requests.IdOrName, location: Record) -> Record:
        wanted = self.project.find("server_types", name)
        if not (stock := next((each for each in wanted["locations"] if each["id"] == location["id"]), None)):
            raise invalid("server_type", "unsupported location for server type")
        if stock["deprecation"] and stock["deprecation"]["unavailable_after"] <= timestamp():
            raise invalid("server_type", f"server type {wanted['name']} is deprecated")
        if not stock["available"]:
            raise RefusedError("resource_unavailable", "error during placement")
        return wanted

    def create(self, body: requests.NewServer) -> Record:
        project = self.project
        size = self._orderable(body.server_type, location := project.find("locations", body.location))
        if body.placement_group:
            group = PlacementGroups(project).view(project.find("placement_groups", body.placement_group))
            if len(group["servers"]) >= GROUP_SIZE:
                raise RefusedError("service_error", f"placement group {group['id']} contains already 10 servers")
        record = project.add(
            self.path,
            body,
            server_type=size,
            primary_disk_size=size["disk"],
            location=location,
            status="initializing",
            image=project.find("images", body.image, architecture=size["architecture"]),
            public_net={"ipv4": None, "ipv6": None},
            private_net=[],
            protection={"delete": False, "rebuild": False},
            locked=False,
            rescue_enabled=False,
            included_traffic=TRAFFIC,
            ingoing_traffic=0,
            outgoing_traffic=0,
            backup_window=None,
            iso=None,
            _group=body.placement_group,
            _user_data=body.user_data,
            _keys=[project.find("ssh_keys", key)["public_key"] for key in body.ssh_keys],
        )
        if body.public_net.enable_ipv4:
            self._give_address(record, "ipv4", body.public_net.ipv4)
        if body.public_net.enable_ipv6:
            self._give_address(record, "ipv6", body.public_net.ipv6)
        itself = requests.Servers(type="server", server=requests.Reference(id=record["id"]))
        for each in body.firewalls:
            Firewalls(project).apply(project.find("firewalls", each.firewall), itself)
        created = self.act("create_server", record, lambda: record.update(status="off"))

        def attach() -> list[Record]:
            return [self.do_attach_to_network(record, requests.ServerAttachment(network=key)) for key in body.networks]

        def start() -> list[Record]:
            return [self.do_poweron(record)] if body.start_after_create else []

        # A server with a public address boots first, and gets its private interface while it runs.
        more = start() + attach() if is_public(record) else attach() + start()
        password = None if body.ssh_keys else "made-up-by-the-fake"
        return self.shown(record) | created | {"next_actions": [it["action"] for it in more], "root_password": password}

    def _give_address(self, record: Record, family: Literal["ipv4", "ipv6"], key: int | None) -> None:
        if key:
            address = self.project.find("primary_ips", key)
        else:
            name, place = f"primary_ip-{record['id']}-{family}", record["location"]["name"]
            new = requests.NewAddress(name=name, type=family, location=place, auto_delete=True)
            address = PrimaryIps(self.project).add(new)
        if address["assignee_id"]:
            raise RefusedError("primary_ip_assigned", "the primary IP is already assigned to a server")
        if address["location"] != record["location"]:
            raise RefusedError("primary_ip_datacenter_mismatch", "the primary IP is in another location")
        if address["type"] != family:
            raise RefusedError("primary_ip_version_mismatch", "the primary IP has the wrong version")
        address["assignee_id"] = record["id"]
        own = {"id": address["id"], "ip": address["ip"], "blocked": False}
        record["public_net"][family] = own | {"dns_ptr": "" if family == "ipv4" else []}

    def delete(self, record: Record) -> Record:
        super().delete(record)
        project, itself = self.project, {"id": record["id"]}
        for address in [each for each in project["primary_ips"] if each["assignee_id"] == record["id"]]:
            address["assignee_id"] = None
            if address["auto_delete"]:
                project["primary_ips"].remove(address)
        for volume in (each for each in project["volumes"] if each["server"] == record["id"]):
            volume["server"] = None
        for kind, key in (("firewalls", "applied_to"), ("load_balancers", "targets")):
            for user in project[kind]:
                user[key] = [each for each in user[key] if each.get("server") != itself]

        def remove() -> None:
            self._cut_power(record)
            project.hardware.remove(record)

        return self.act("delete_server", record, remove)

    def _boot(self, record: Record) -> None:
        self.project.hardware.boot(record)
        record["status"] = "running"

    def _cut_power(self, record: Record) -> None:
        if record["status"] == "running":
            self.project.power_cuts.append(record["name"])
            self.project.hardware.halt(record, gently=False)
        record["status"] = "off"

    def do_poweron(self, record: Record) -> Record:
        if not is_public(record) and not record["private_net"]:
            raise invalid("public_net", "a server needs a public address or a network to start")
        return self.act("start_server", record, lambda: self._boot(record))

    def do_poweroff(self, record: Record) -> Record:
        return self.act("stop_server", record, lambda: self._cut_power(record))

    def do_shutdown(self, record: Record) -> Record:
        """The action only presses the button, so the server still runs when it has finished."""

        def halt() -> None:
            if record["name"] not in self.project.ignores_shutdown:
                self.project.hardware.halt(record, gently=True)
                record["status"] = "off"

        return self.act("shutdown_server", record, lambda: self.project.later(record["id"], halt))

    def do_change_type(self, record: Record, body: requests.TypeChange) -> Record:
        if record["status"] != "off":
            raise RefusedError("server_not_stopped", "the server must be powered off")
        size = self._orderable(body.server_type, record["location"])
        if size["architecture"] != record["server_type"]["architecture"] or size["disk"] < record["primary_disk_size"]:
            raise RefusedError("invalid_server_type", "the server type has another architecture or a smaller disk")
        record.update(server_type=size, **({"primary_disk_size": size["disk"]} if body.upgrade_disk else {}))
        return self.act("change_server_type", record, lambda: self._boot(record))

    def do_attach_to_network(self, record: Record, body: requests.ServerAttachment) -> Record:
        if record["private_net"]:
            raise RefusedError("server_already_attached", "the fake attaches a server to only one network")
        link = Networks(self.project).attach(record, body)
        link.update(alias_ips=[], mac_address=f"86:00:{IPv4Address(link['ip']).packed.hex(':')}")
        return self.act("attach_to_network", record, lambda: self.project.hardware.plug(record))

    def do_detach_from_network(self, record: Record, body: requests.Detachment) -> Record:
        Networks(self.project).detach(record, body)
        return self.act("detach_from_network", record, lambda: self.project.hardware.plug(record))

    def do_change_protection(self, record: Record, body: requests.ServerProtection) -> Record:  # type: ignore[override]
        return super().do_change_protection(record, body)
