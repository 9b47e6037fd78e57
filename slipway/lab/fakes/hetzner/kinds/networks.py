"""Private networks: their subnets, routes and addresses."""

from ipaddress import IPv4Address, IPv4Network

from slipway.lab.fakes.hetzner import requests
from slipway.lab.fakes.hetzner.kinds.base import Protectable
from slipway.lab.fakes.hetzner.offer import Record
from slipway.lab.fakes.hetzner.project import RefusedError, invalid

MOST_ATTACHED = 100
_PRIVATE = [IPv4Network(cidr) for cidr in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")]


def gateway(network: Record) -> str:
    return str(IPv4Network(network["ip_range"])[1])


class Networks(Protectable):
    path, busy = "networks", "conflict"

    def _attached(self, record: Record, *kinds: str) -> list[tuple[Record, IPv4Address]]:
        everyone = (each for kind in kinds or ("servers", "load_balancers") for each in self.project[kind])
        links = ((each, link) for each in everyone for link in each["private_net"])
        return [(each, IPv4Address(link["ip"])) for each, link in links if link["network"] == record["id"]]

    def derived(self, record: Record) -> Record:
        return {
            kind: [each["id"] for each, _ in self._attached(record, kind)] for kind in ("servers", "load_balancers")
        }

    def create(self, body: requests.NewNetwork) -> Record:
        if body.ip_range.prefixlen > 24 or not any(map(body.ip_range.subnet_of, _PRIVATE)):
            raise invalid("ip_range", "must be a private range of at least /24")
        own = {"ip_range": str(body.ip_range), "expose_routes_to_vswitch": body.expose_routes_to_vswitch}
        record = self.project.add(self.path, body, subnets=[], routes=[], protection={"delete": False}, **own)
        for subnet in body.subnets:
            self.do_add_subnet(record, subnet)
        for route in body.routes:
            self.do_add_route(record, route)
        return self.shown(record)

    def delete(self, record: Record) -> None:
        super().delete(record)
        for member, _ in self._attached(record):
            member["private_net"] = []

    def do_add_subnet(self, record: Record, body: requests.Subnet) -> Record:
        if not body.ip_range.subnet_of(IPv4Network(record["ip_range"])):
            raise invalid("ip_range", "must be inside the network's range")
        if any(body.ip_range.overlaps(IPv4Network(each["ip_range"])) for each in record["subnets"]):
            raise invalid("ip_range", "overlaps with another subnet")
        if body.network_zone not in {each["network_zone"] for each in record["subnets"] or self.project["locations"]}:
            raise invalid("network_zone", "must exist, and be the same for all subnets of a network")
        record["subnets"].append(body.record() | {"gateway": gateway(record)})
        return self.act("add_subnet", record)

    def do_delete_subnet(self, record: Record, body: requests.Range) -> Record:
        kept = [each for each in record["subnets"] if each["ip_range"] != str(body.ip_range)]
        if kept == record["subnets"]:
            raise RefusedError("not_found", "subnet not found")
        if any(address in body.ip_range for _, address in self._attached(record)):
            raise RefusedError("service_error", "cannot remove subnet because the network has attached resources")
        record["subnets"] = kept
        return self.act("delete_subnet", record)

    def do_add_route(self, record: Record, body: requests.Route) -> Record:
        if body.gateway not in IPv4Network(record["ip_range"]) or str(body.gateway) == gateway(record):
            raise invalid("gateway", "must be inside the network's range, and not its first address")
        if any(each["destination"] == str(body.destination) for each in record["routes"]):
            raise invalid("destination", "another route has this destination")
        record["routes"].append(body.record())
        return self.act("add_route", record)

    def do_delete_route(self, record: Record, body: requests.Route) -> Record:
        if body.record() not in record["routes"]:
            raise RefusedError("not_found", "route not found")
        record["routes"].remove(body.record())
        return self.act("delete_route", record)

    def attach(self, member: Record, body: requests.Attachment) -> Record:
        """Gives a server or a load balancer an address. Without a wish, that is the lowest of the first subnet."""
        record = self.project.find(self.path, body.network)
        taken = {address for _, address in self._attached(record)}
        if len(taken) >= MOST_ATTACHED:
            raise RefusedError("resource_limit_exceeded", f"a network holds at most {MOST_ATTACHED} resources")
        zone = member["location"]["network_zone"]
        subnets = [IPv4Network(each["ip_range"]) for each in record["subnets"] if each["network_zone"] == zone]
        subnets = [each for each in subnets if body.ip_range in {None, each}]
        taken.add(IPv4Address(gateway(record)))
        free = (address for subnet in subnets for address in subnet.hosts() if address not in taken)
        if not (address := next((each for each in free if body.ip in {None, each}), None)):
            code = "ip_not_available" if body.ip and subnets else "no_subnet_available"
            raise RefusedError(code, f"{body.ip or 'an address'} is not available in the network")
        member["private_net"] = [link := {"network": record["id"], "ip": str(address)}]
        return link

    def detach(self, member: Record, body: requests.Detachment) -> None:
        if not any(link["network"] == body.network for link in member["private_net"]):
            raise RefusedError("not_found", f"{member['name']} is not attached to the network")
        member["private_net"] = []
