"""The answers of the metadata service."""

from ipaddress import IPv4Address, IPv4Network

from slipway import yamlio
from slipway.lab.fakes.hetzner import fabric
from slipway.lab.fakes.hetzner.kinds.networks import gateway
from slipway.lab.fakes.hetzner.offer import Record
from slipway.lab.fakes.hetzner.project import Project


def _described(project: Project, link: Record) -> Record:
    network = project.find("networks", link["network"])
    subnets = (each["ip_range"] for each in network["subnets"])
    return {
        "ip": link["ip"],
        "alias_ips": [],
        "interface_num": 1,
        "mac_address": link["mac_address"],
        "network_id": network["id"],
        "network_name": network["name"],
        "network": network["ip_range"],
        "subnet": next(each for each in subnets if IPv4Address(link["ip"]) in IPv4Network(each)),
        "gateway": gateway(network),
    }


def answer(project: Project, caller: str, path: str) -> str | None:
    """Like the real service, it knows a server by its address alone, and so cannot tell a pod from its host."""
    if not (server := next((each for each in project["servers"] if caller in fabric.addresses(each)), None)):
        return None
    facts = {
        "hostname": server["name"],
        "instance-id": server["id"],
        "public-ipv4": fabric.public_address(server) or "",
        "region": server["location"]["network_zone"],
        "availability-zone": f"{server['location']['name']}-dc1",
    }
    # Hetzner's controller searches this text, so it has the real one's layout, without quotes.
    links = (_described(project, link).items() for link in server["private_net"])
    networks = "".join("- " + "  ".join(f"{key}: {value}\n" for key, value in link) for link in links)
    pages = {f"metadata/{key}": str(value) for key, value in facts.items()}
    pages |= {"metadata": yamlio.dump(facts), "metadata/private-networks": networks or "[]\n"}
    pages["userdata"] = server["_user_data"]
    return pages.get(path.removeprefix("/hetzner/v1/"))
