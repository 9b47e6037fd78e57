"""Hetzner's networks as addresses, routes and iptables rules for the lab's gateway.

The lab's own bridge is the internet, and a second bridge carries the private networks. On both, a server has a /32 and
sends everything to the gateway, which forwards nothing from one bridge to the other.
"""

from collections.abc import Iterator
from ipaddress import IPv4Address, ip_network

from slipway.lab.fakes import iptables
from slipway.lab.fakes.hetzner.kinds.firewalls import Firewalls
from slipway.lab.fakes.hetzner.kinds.networks import gateway
from slipway.lab.fakes.hetzner.offer import Record
from slipway.lab.fakes.hetzner.project import PUBLIC, Project

CIDR = "198.18.0.0/24"
"""The lab's own network. Servers use only its gateway, which is their mirror and their DNS server."""
VISITOR = "198.18.255.1"
"""The address with which this computer arrives from the internet."""
API, API_HOST, METADATA = "198.18.255.254", "api.hetzner.cloud", "169.254.169.254"
PRIVATE_LINK, PRIVATE_MTU = "enp7s0", 1450
BRIDGE = "lab1"
_PUBLIC_GATEWAY = "172.31.1.1"
_TABLE = "table 110"
"""The routes for what arrives from a private network. It comes before the table of the gateway's own addresses."""

KERNEL = (
    "cd /proc/sys/net/ipv4 && echo 1 | tee ip_forward conf/lab1/accept_local && "
    "echo 0 | tee conf/*/send_redirects conf/*/rp_filter"
)
SETUP = [
    f"link add {BRIDGE} address 86:01:00:00:00:01 mtu {PRIVATE_MTU} type bridge mcast_snooping 0",
    f"link set {BRIDGE} up",
    f"address add {_PUBLIC_GATEWAY}/32 dev lab0",
    *(f"address add {address}/32 dev lo" for address in (VISITOR, API, METADATA)),
    f"route add {PUBLIC} dev lab0 src {VISITOR}",
    f"route add local {METADATA} dev lo {_TABLE}",
    f"route add unreachable default metric 9999 {_TABLE}",
    f"rule add priority 10 iif {BRIDGE} {_TABLE}",
    "rule add priority 20 table local",
    "rule del priority 0",
]


def own_port(port: int) -> int:
    """Returns where a service of the fake listens. The mirror has port 80 on every address, so that is redirected."""
    return 61080 if port == 80 else port


def public_address(member: Record) -> str | None:
    """Returns that of a server or a load balancer."""
    net = member["public_net"]
    return net["ipv4"]["ip"] if net["ipv4"] and net.get("enabled", True) else None


def private_address(member: Record) -> str | None:
    return next((link["ip"] for link in member["private_net"]), None)


def addresses(member: Record) -> list[str]:
    return list(filter(None, [public_address(member), private_address(member)]))


def public_interface(server: Record) -> list[str]:
    """Returns the commands for `ip` that turn a lab machine's interface into the server's public one."""
    if not (address := public_address(server)):
        return ["link del eth0"]
    return [
        "address flush dev eth0",
        f"link set eth0 address 96:00:{IPv4Address(address).packed.hex(':')}",
        f"address add {address}/32 dev eth0",
        f"route add {_PUBLIC_GATEWAY} dev eth0",
        f"route replace default via {_PUBLIC_GATEWAY}",
    ]


def lease(server: Record, network: Record) -> list[str]:
    """Returns the commands for `ip` that do what DHCP does on the private interface. It gives no default route."""
    reached = [network["ip_range"], *([] if public_address(server) else [METADATA])]
    return [
        f"link set {PRIVATE_LINK} mtu {PRIVATE_MTU} up",
        f"address add {private_address(server)}/32 dev {PRIVATE_LINK}",
        f"route add {gateway(network)} dev {PRIVATE_LINK}",
        *(f"route add {each} via {gateway(network)} dev {PRIVATE_LINK}" for each in reached),
    ]


def routing(project: Project) -> list[str]:
    """Returns the gateway's addresses and routes as commands for `ip`, with `{}` in place of the verb."""
    found, private = [], [gateway(each) for each in project["networks"]]
    for balancer in project["load_balancers"]:
        found += [f"address {{}} {address}/32 dev lo" for address in filter(None, [public_address(balancer)])]
        private += filter(None, [private_address(balancer)])
    for address in private:
        found += [f"address {{}} {address}/32 dev lo", f"route {{}} local {address} dev lo {_TABLE}"]
    for network in project["networks"]:
        found += [f"route {{}} {network['ip_range']} dev {BRIDGE} {table}" for table in ("", _TABLE)]
        for route in network["routes"]:
            found.append(f"route {{}} {route['destination']} via {route['gateway']} dev {BRIDGE} onlink {_TABLE}")
    return found


def _allowed(rules: list[Record], direction: str) -> Iterator[str]:
    flag, key = ("-s", "source_ips") if direction == "in" else ("-d", "destination_ips")
    for rule in (each for each in rules if each["direction"] == direction):
        ports = "" if rule["port"] in {None, "any"} else f"--dport {rule['port'].replace('-', ':')}"
        for cidr in (each for each in rule[key] if ip_network(each).version == 4):
            yield f"{flag} {cidr} -p {rule['protocol']} {ports} -j RETURN"


def rules(project: Project) -> str:
    """Returns the input of iptables-restore.

    A firewall drops what no inbound rule allows. It lets everything out unless it has an outbound rule.
    """
    chains = {"public": ["-m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT"]}
    for server in filter(public_address, project["servers"]):
        firewalls = Firewalls(project).of(server)
        own = [rule for firewall in firewalls for rule in firewall["rules"]]
        closed = {"in": bool(firewalls), "out": any(rule["direction"] == "out" for rule in own)}
        for direction in filter(closed.get, closed):
            chains[chain := f"{direction}-{server['id']}"] = [*_allowed(own, direction), "-j DROP"]
            chains["public"].append(f"{'-d' if direction == 'in' else '-s'} {public_address(server)} -j {chain}")
    arriving = [f"-i lab0 ! -s {PUBLIC} -j DROP", "-i lab0 -j public"]
    crossing = [f"-i lab0 ! -d {PUBLIC} -j DROP", f"-i {BRIDGE} ! -o {BRIDGE} -j DROP"]
    chains |= {"INPUT": arriving, "FORWARD": [*crossing, *arriving], "OUTPUT": ["-o lab0 -j public"]}

    served = [METADATA, *(address for each in project["load_balancers"] for address in addresses(each))]
    moved = [f"-d {address} -p tcp --dport 80 -j DNAT --to-destination :{own_port(80)}" for address in served]
    return iptables.tables(nat={"PREROUTING": moved, "OUTPUT": moved}, filter=chains)
