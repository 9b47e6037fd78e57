"""Firewalls, which apply to the public interfaces of servers."""

from slipway.lab.fakes.hetzner import requests
from slipway.lab.fakes.hetzner.kinds.base import Kind
from slipway.lab.fakes.hetzner.offer import Record
from slipway.lab.fakes.hetzner.project import RefusedError


def is_public(server: Record) -> bool:
    return bool(server["public_net"]["ipv4"] or server["public_net"]["ipv6"])


class Firewalls(Kind):
    path = "firewalls"

    def of(self, server: Record) -> list[Record]:
        """Returns the firewalls that apply to a server."""
        return [
            firewall
            for firewall in self.project[self.path]
            if is_public(server) and any(server in self.project.selected(each) for each in firewall["applied_to"])
        ]

    def derived(self, record: Record) -> Record:
        def resolved(entry: Record) -> Record:
            servers = filter(is_public, self.project.selected(entry))
            found = [{"type": "server", "server": {"id": each["id"]}} for each in servers]
            return entry if entry["type"] == "server" else entry | {"applied_to_resources": found}

        return {"applied_to": list(map(resolved, record["applied_to"]))}

    def create(self, body: requests.NewFirewall) -> Record:
        record = self.project.add(self.path, body, applied_to=[])
        actions = self.do_set_rules(record, body)["actions"] + self.do_apply_to_resources(record, body)["actions"]
        return self.shown(record) | {"actions": actions}

    def delete(self, record: Record) -> None:
        if record["applied_to"]:
            raise RefusedError("resource_in_use", f"firewall with ID {record['id']} is still in use")
        super().delete(record)

    def do_set_rules(self, record: Record, body: requests.Rules) -> Record:
        record["rules"] = [rule.model_dump(mode="json") for rule in body.rules]
        return {"actions": [self.project.act("set_firewall_rules", self.path, record)]}

    def apply(self, record: Record, entry: requests.Servers) -> None:
        if entry.record() in record["applied_to"]:
            raise RefusedError("firewall_already_applied", "firewall is already applied to the resource")
        if entry.server and not is_public(self.project.find("servers", entry.server.id)):
            raise RefusedError("private_net_only_server", "the server has no public interface")
        record["applied_to"].append(entry.record())

    def do_apply_to_resources(self, record: Record, body: requests.Application) -> Record:
        for entry in body.apply_to:
            self.apply(record, entry)
        return {"actions": [self.project.act("apply_firewall", self.path, record) for _ in body.apply_to]}

    def do_remove_from_resources(self, record: Record, body: requests.Removal) -> Record:
        for entry in body.remove_from:
            if entry.record() not in record["applied_to"]:
                raise RefusedError("firewall_resource_not_found", "firewall is not applied to the resource")
            record["applied_to"].remove(entry.record())
        return {"actions": [self.project.act("remove_firewall", self.path, record) for _ in body.remove_from]}
