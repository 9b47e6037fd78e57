"""The fake Hetzner Cloud in a lab: real machines, and what its networks let through."""

import json
import sys

import pytest

from slipway.errors import SlipwayError
from slipway.lab.core import debian, system, units
from slipway.lab.core.network import Lab
from slipway.lab.fakes.hetzner import fabric
from slipway.lab.fakes.hetzner.api import TOKEN
from slipway.lab.fakes.hetzner.site import Plan, Site
from tests.support.fakes.hetzner_site import OverHttp

pytestmark = [pytest.mark.lab, pytest.mark.slow]
# Every address here exists only inside the lab, which has no uplink.
METADATA = f"http://{fabric.METADATA}/hetzner/v1"
WEB = """
import http.server, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{sys.argv[1]} {self.client_address[0]}".encode())
http.server.socketserver.TCPServer(("", 8000), Handler).serve_forever()
"""
NAT = "apt-get update && apt-get install -y iptables && sysctl net.ipv4.ip_forward=1 && "
NAT += "iptables -t nat -A POSTROUTING -s 10.0.0.0/16 -o eth0 -j MASQUERADE"


@pytest.fixture
def site():
    lab = Lab.create(fabric.CIDR, print)
    try:
        lab.start_mirror(debian.artifacts(print))
        (made := Site(lab)).open(Plan(token=TOKEN, entrance="door", ports=[8000]))
        yield made
    finally:
        print(*(log.read_text()[-2000:] for log in lab.folder.glob("hetzner*.log")))
        lab.destroy()


def fetch(inside, url, *options):
    """Returns the page, or None."""
    try:
        return system.run(*inside, "curl", "--noproxy", "*", "--fail", "--silent", "--max-time", "2", *options, url)
    except SlipwayError:
        return None


def test_servers_networks_firewalls_and_balancers(site):
    lab, api = site.lab, OverHttp(site)
    subnet = {"type": "cloud", "network_zone": "eu-central", "ip_range": "10.0.0.0/24"}
    net = api.call("POST", "/networks", name="net", ip_range="10.0.0.0/16", subnets=[subnet])["network"]["id"]
    wall = api.call("POST", "/firewalls", name="wall")["firewall"]["id"]

    def server(name, **more):
        made = api.call("POST", "/servers", name=name, server_type="cx23", image="debian-13", networks=[net], **more)
        machine = site.machines()[str(made["server"]["id"])]
        lab.unit(f"web.{name}").start(*lab.enter(f"net.{machine.name}"), sys.executable, "-I", "-c", WEB, name)
        return made["server"], machine

    config = {"hostname": "renamed", "bootcmd": [["sh", "-c", "ip -o address >/run/at-boot"]], "runcmd": ["touch /ran"]}
    user_data = f"#cloud-config\n{json.dumps(config)}"
    first, outer = server("a", user_data=user_data, firewalls=[{"firewall": wall}], labels={"door": "", "web": ""})
    second, inner = server("b", public_net={"enable_ipv4": False, "enable_ipv6": False}, labels={"web": ""})
    public = fabric.public_address(first)

    # The private interface comes late, with a /32 and a small MTU.
    assert "10.0.0.2" not in outer.run("cat", "/run/at-boot")
    assert outer.run("sh", "-c", "cloud-init status --wait; ls /ran; hostname").split()[1:] == [
        "done",
        "/ran",
        "renamed",
    ]
    (link,) = json.loads(outer.run("ip", "-json", "-4", "address", "show", fabric.PRIVATE_LINK))
    assert (link["mtu"], link["addr_info"][0]["local"], link["addr_info"][0]["prefixlen"]) == (1450, "10.0.0.2", 32)
    assert units.wait_until(lambda: fetch(inner.enter(), "http://10.0.0.2:8000") == "a 10.0.0.3", 10)
    inner.run("ip", "route", "add", "10.0.0.2", "dev", fabric.PRIVATE_LINK)
    assert fetch(inner.enter(), "http://10.0.0.2:8000") is None
    inner.run("ip", "route", "del", "10.0.0.2")

    assert fetch(outer.enter(), f"{METADATA}/userdata") == user_data
    assert fetch(inner.enter(), f"{METADATA}/metadata/instance-id") == str(second["id"])
    assert f"  network_id: {net}\n" in fetch(outer.enter(), f"{METADATA}/metadata/private-networks")
    login = ["--insecure", "--header", f"Authorization: Bearer {TOKEN}"]
    assert "fsn1" in fetch(outer.enter(), f"https://{fabric.API_HOST}/v1/locations", *login)

    # The firewall closes the public side only.
    door = f"http://127.0.0.1:{site.loopback_ports['8000']}"
    assert fetch([], door) is None
    rule = {"direction": "in", "protocol": "tcp", "port": "8000", "source_ips": [f"{fabric.VISITOR}/32"]}
    api.call("POST", f"/firewalls/{wall}/actions/set_rules", rules=[rule])
    assert fetch([], door) == f"a {fabric.VISITOR}"

    # A server without a public address reaches the mirror only through a route and another server's NAT.
    mirror = f"http://{lab.gateway}/debian/Packages"
    inner.run("ip", "route", "add", "default", "via", "10.0.0.1")
    outer.run("sh", "-c", NAT)
    assert fetch(inner.enter(), mirror, "--head") is None
    api.call("POST", f"/networks/{net}/actions/add_route", destination="0.0.0.0/0", gateway="10.0.0.2")
    assert fetch(inner.enter(), "http://mirror.lab/debian/Packages", "--head")
    outbound = {"direction": "out", "protocol": "udp", "port": "53", "destination_ips": ["0.0.0.0/0"]}
    api.call("POST", f"/firewalls/{wall}/actions/set_rules", rules=[outbound])
    assert fetch(outer.enter(), mirror, "--head") is fetch(lab.enter(), f"http://{public}:8000") is None

    check = {"protocol": "http", "interval": 3, "timeout": 1, "retries": 1}
    service = {"listen_port": 80, "destination_port": 8000, "health_check": check}
    target = {"type": "label_selector", "label_selector": {"selector": "web"}, "use_private_ip": True}
    own = {"load_balancer_type": "lb11", "location": "fsn1", "network": net, "services": [service], "targets": [target]}
    balancer = api.call("POST", "/load_balancers", name="lb", **own)["load_balancer"]

    def answers(inside=None, address=None):
        return {fetch(inside or lab.enter(), f"http://{address or fabric.public_address(balancer)}") for _ in range(2)}

    assert units.wait_until(lambda: answers() == {"a 10.0.0.4", "b 10.0.0.4"}, 15, 0.5)
    api.call("POST", f"/servers/{second['id']}/actions/shutdown")
    assert units.wait_until(lambda: not inner.running and answers() == {"a 10.0.0.4"}, 60, 0.5)
    api.call("POST", f"/load_balancers/{balancer['id']}/actions/disable_public_interface")
    assert units.wait_until(lambda: answers(outer.enter(), "10.0.0.4") == {"a 10.0.0.4"}, 15, 0.5)
    assert answers() == {None}

    api.call("POST", f"/servers/{second['id']}/actions/poweron")
    assert "10.0.0.3" in inner.run("ip", "address")

    # As after a reboot of this computer, the site starts again from its files.
    units.Unit(lab.cgroup, lab.folder).stop()
    site.open(site.plan)
    assert ("10.0.0.2" in outer.run("ip", "address"), inner.running) == (True, True)
    assert fetch(inner.enter(), f"{METADATA}/metadata/hostname") == "b"
    api.call("POST", f"/servers/{first['id']}/actions/detach_from_network", network=net)
    assert fabric.PRIVATE_LINK not in outer.run("ip", "link")
    for kind, key in [("load_balancers", balancer["id"]), ("servers", first["id"]), ("servers", second["id"])]:
        api.call("DELETE", f"/{kind}/{key}")
    api.call("DELETE", f"/networks/{net}")
    assert (site.machines(), site.power_cuts.read()) == ({}, ["a", "b"])
