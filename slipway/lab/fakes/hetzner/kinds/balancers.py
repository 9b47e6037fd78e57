"""Load balancers: their services and targets."""

from slipway.lab.fakes.hetzner import requests
from slipway.lab.fakes.hetzner.kinds.base import Protectable
from slipway.lab.fakes.hetzner.kinds.networks import Networks
from slipway.lab.fakes.hetzner.offer import TRAFFIC, Record
from slipway.lab.fakes.hetzner.project import RefusedError, invalid


def _address(balancer: Record, target: Record, server: Record) -> str | None:
    if not target["use_private_ip"]:
        return (server["public_net"]["ipv4"] or {}).get("ip")
    networks = [link["network"] for link in balancer["private_net"]]
    return next((link["ip"] for link in server["private_net"] if link["network"] in networks), None)


def _require_network(record: Record) -> None:
    if not record["private_net"]:
        raise RefusedError("load_balancer_not_attached_to_network", "the load balancer is not attached to a network")


class LoadBalancers(Protectable):
    path = "load_balancers"

    def _reached(self, record: Record, target: Record) -> dict[int, str]:
        found = {each["id"]: _address(record, target, each) for each in self.project.selected(target)}
        return {key: address for key, address in found.items() if address}

    def backends(self, record: Record) -> dict[int, str]:
        """Returns the targets' addresses by server. A selector's servers beyond the type's limit get no traffic."""
        found = [pair for target in record["targets"] for pair in self._reached(record, target).items()]
        return dict(found[: record["load_balancer_type"]["max_targets"]])

    def derived(self, record: Record) -> Record:
        ports, backends = [each["listen_port"] for each in record["services"]], self.backends(record)

        def one(target: Record, server: int) -> Record:
            health = [
                {"listen_port": n, "status": self.project.hardware.health(record["id"], n, server)} for n in ports
            ]
            own = {"type": "server", "server": {"id": server}, "use_private_ip": target["use_private_ip"]}
            return own | {"health_status": health}

        def resolved(target: Record) -> Record:
            if target["type"] == "server":
                return one(target, target["server"]["id"])
            return target | {"targets": [one(target, key) for key in self._reached(record, target) if key in backends]}

        return {"targets": list(map(resolved, record["targets"]))}

    def create(self, body: requests.NewBalancer) -> Record:
        in_zone = (each["name"] for each in self.project["locations"] if each["network_zone"] == body.network_zone)
        if not (place := body.location or next(in_zone, None)):
            raise invalid("location", "a location or a network zone is required")
        addresses = {
            family: {"ip": self.project.public_address(family), "dns_ptr": None} for family in ("ipv4", "ipv6")
        }
        record = self.project.add(
            self.path,
            body,
            load_balancer_type=self.project.find("load_balancer_types", body.load_balancer_type),
            location=self.project.find("locations", place),
            algorithm=body.algorithm.record(),
            public_net={"enabled": body.public_interface, **addresses},
            protection={"delete": False},
            private_net=[],
            services=[],
            targets=[],
            included_traffic=TRAFFIC,
            ingoing_traffic=0,
            outgoing_traffic=0,
        )
        addresses["ipv6"]["ip"] = f"2001:db8:ffff::{record['id'] % 65536:x}"
        if body.network:
            Networks(self.project).attach(record, requests.Attachment(network=body.network))
        for service in body.services:
            self.do_add_service(record, service)
        for target in body.targets:
            self.do_add_target(record, target)
        return self.shown(record) | self.act("create_load_balancer", record)

    def delete(self, record: Record) -> Record:
        super().delete(record)
        return self.act("delete_load_balancer", record)

    def do_attach_to_network(self, record: Record, body: requests.Attachment) -> Record:
        if record["private_net"]:
            raise RefusedError("load_balancer_already_attached", "the load balancer is already attached to a network")
        Networks(self.project).attach(record, body)
        return self.act("attach_to_network", record)

    def do_detach_from_network(self, record: Record, body: requests.Detachment) -> Record:
        Networks(self.project).detach(record, body)
        return self.act("detach_from_network", record)

    def do_add_service(self, record: Record, body: requests.Service) -> Record:
        if any(each["listen_port"] == body.listen_port for each in record["services"]):
            raise RefusedError("source_port_already_used", "the source port is already in use")
        if len(record["services"]) >= record["load_balancer_type"]["max_services"]:
            raise RefusedError("resource_limit_exceeded", "the load balancer's type allows no more services")
        record["services"].append(service := body.record())
        service["health_check"].setdefault("port", body.destination_port)
        return self.act("add_service", record)

    def do_delete_service(self, record: Record, body: requests.Listener) -> Record:
        kept = [each for each in record["services"] if each["listen_port"] != body.listen_port]
        if kept == record["services"]:
            raise RefusedError("not_found", "service not found")
        record["services"] = kept
        return self.act("delete_service", record)

    def do_update_service(self, record: Record, body: requests.Service) -> Record:
        self.do_delete_service(record, body)
        self.do_add_service(record, body)
        return self.act("update_service", record)

    def do_add_target(self, record: Record, body: requests.Target) -> Record:
        if any(each.get(body.type) == body.record()[body.type] for each in record["targets"]):
            raise RefusedError("target_already_defined", "the target is already defined")
        if body.use_private_ip:
            _require_network(record)
        elif not record["public_net"]["enabled"]:
            raise RefusedError("load_balancer_public_interface_disabled", "the public interface is disabled")
        if body.server and not _address(record, body.record(), self.project.find("servers", body.server.id)):
            code = "server_not_attached_to_network" if body.use_private_ip else "missing_ipv4"
            raise RefusedError(code, "the load balancer cannot reach the server")
        if len(self.backends(record)) >= record["load_balancer_type"]["max_targets"]:
            raise RefusedError("resource_limit_exceeded", "the load balancer's type allows no more targets")
        record["targets"].append(body.record())
        return self.act("add_target", record)

    def do_remove_target(self, record: Record, body: requests.Servers) -> Record:
        kept = [each for each in record["targets"] if each.get(body.type) != body.record()[body.type]]
        if kept == record["targets"]:
            raise RefusedError("not_found", "target not found")
        record["targets"] = kept
        return self.act("remove_target", record)

    def do_change_algorithm(self, record: Record, body: requests.Algorithm) -> Record:
        record["algorithm"] = body.record()
        return self.act("change_algorithm", record)

    def do_change_type(self, record: Record, body: requests.BalancerType) -> Record:
        wanted = self.project.find("load_balancer_types", body.load_balancer_type)
        if len(self.backends(record)) > wanted["max_targets"] or len(record["services"]) > wanted["max_services"]:
            raise RefusedError("invalid_load_balancer_type", "the type is too small for the load balancer")
        record["load_balancer_type"] = wanted
        return self.act("change_load_balancer_type", record)

    def do_enable_public_interface(self, record: Record) -> Record:
        record["public_net"]["enabled"] = True
        return self.act("enable_public_interface", record)

    def do_disable_public_interface(self, record: Record) -> Record:
        _require_network(record)
        if not all(each["use_private_ip"] for each in record["targets"]):
            raise RefusedError("targets_without_use_private_ip", "some targets use their public address")
        record["public_net"]["enabled"] = False
        return self.act("disable_public_interface", record)
