"""The metadata block with real iptables, between a node, a pod and a fake service in namespaces that have no uplink."""

import json
import os
import subprocess
import sys

import pytest

from slipway.host import files as host_files
from slipway.lab.core import debian

# This process is the node. The service has an address for documentation, and listens on a blocked and an open port.
SCENE = r"""
import json, subprocess, sys, time
program, seen = sys.argv[1], {}
def sh(text):
    subprocess.run(["sh", "-ec", text], check=True)
def attach(name, address, gateway):
    sh(f'''ip netns add {name}; ip link add {name} type veth peer name eth0 netns {name}
        ip address add {gateway}/24 dev {name}; ip link set {name} up
        ip -n {name} address add {address}/24 dev eth0; ip -n {name} link set eth0 up
        ip -n {name} route add default via {gateway}''')
def reaches(place, address, port):
    code = f"import socket; socket.create_connection(({address!r}, {port}), 1)"
    enter = ["ip", "netns", "exec", place] if place else []
    return subprocess.run([*enter, sys.executable, "-ISc", code], capture_output=True).returncode == 0
def look(when):
    tries = {
        "node": ("", "192.0.2.254", 80),
        "pod": ("pod", "192.0.2.254", 80),
        "pod by a Service": ("pod", "203.0.113.1", 81),
        "pod to DNS": ("pod", "192.0.2.254", 53),
    }
    seen[when] = [name for name, each in tries.items() if reaches(*each)]
sh("mount -t tmpfs none /run; echo 1 >/proc/sys/net/ipv4/ip_forward")
attach("pod", "198.51.100.2", "198.51.100.1")
attach("cloud", "192.0.2.254", "192.0.2.1")
sh('''iptables -I FORWARD -j ACCEPT
    iptables -t nat -A PREROUTING -d 203.0.113.1 -p tcp -j DNAT --to-destination 192.0.2.254:80''')
listen = "import socket; held = [socket.create_server(('', port)) for port in (53, 80)]; print(flush=True); input()"
command = ["ip", "netns", "exec", "cloud", sys.executable, "-ISc", listen]
service = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
service.stdout.readline()
look("before")
sh(f"{program}; {program}")
look("blocked")
rules = lambda: subprocess.check_output(["iptables", "-t", "mangle", "-S", "FORWARD"], text=True).count("DROP")
seen["rules"] = rules()
sh(f"{program} remove")
look("removed")
subprocess.Popen([program, "keep"])
for _ in range(2):
    sh("iptables -t mangle -F")
    while not rules():
        time.sleep(0.3)
seen["restored"] = not reaches("pod", "192.0.2.254", 80)
print(json.dumps(seen))
"""


@pytest.mark.lab
@pytest.mark.skipif(os.geteuid() != 0, reason="a network namespace needs root")
def test_only_the_node_reaches_the_service_also_after_a_firewall_flushes_its_rules(tmp_path):
    programs = {
        "block": host_files.metadata_block(["192.0.2.254:80", "metadata.test:80"]).files[0].content,
        "iptables": f'#!/bin/sh\nexec chroot {debian.artifacts(print)}/image-base /usr/sbin/iptables "$@"',
        "getent": "#!/bin/sh\nexit 2",  # a name that does not resolve stops nothing
    }
    for name, text in programs.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    apart = ["unshare", "--net", "--mount", "--pid", "--kill-child"]
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    printed = subprocess.check_output(
        [*apart, sys.executable, "-c", SCENE, tmp_path / "block"], env=environment, timeout=90
    )
    everyone = ["node", "pod", "pod by a Service", "pod to DNS"]
    assert json.loads(printed) == {
        "before": everyone,
        "blocked": ["node", "pod to DNS"],
        "rules": 1,
        "removed": everyone,
        "restored": True,
    }
