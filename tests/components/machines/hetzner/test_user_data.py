"""The scripts of Hetzner's servers, with the real `ip` and iptables, in network namespaces that have no uplink."""

import os
import subprocess
import sys

import pytest

from slipway.host import shell
from slipway.host.files import hetzner as user_data
from slipway.lab.core import debian
from tests.components.machines.hetzner.stacks import settings

pytestmark = [pytest.mark.lab, pytest.mark.skipif(os.geteuid() != 0, reason="a network namespace needs root")]
HETZNER = settings().require().hetzner
# What the metadata service says. A fake curl prints it.
DESCRIBED = """- ip: 10.0.0.7
  alias_ips: []
  interface_num: 1
  mac_address: 86:00:00:2A:7D:E0
  network: 10.0.0.0/16
  gateway: 10.0.0.1
"""
PLUG = "ip link add {} address 86:00:00:2a:7d:e0 type veth peer name far; ip link set far up"


def apart(folder, scene, **programs):
    for name, text in programs.items():
        (folder / name).write_text(text if text.startswith("#!") else f"#!/bin/sh\n{text}\n")
        (folder / name).chmod(0o755)
    command = ["unshare", "--net", "--mount", "--pid", "--kill-child", "bash", "-ec", scene]
    environment = {"PATH": f"{folder}:{os.environ['PATH']}"}
    done = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def on_a_server(folder, scene, *, public, **programs):
    (folder / "described").write_text(DESCRIBED)
    values = user_data.network_values(HETZNER, public=public) | {"saved": "saved", "resolv_conf": "resolv.conf"}
    fakes = {"curl": "cat described", "sleep": "exec /bin/sleep 0.01", "systemctl": "exit 3"}
    return apart(folder, scene, network=shell.compose("hetzner-network", values), **fakes | programs)


def test_pitfall_3_an_interface_that_is_late_down_or_renamed_gets_its_address(tmp_path):
    scene = f"""
        network & /bin/sleep 0.5
        {PLUG.format("enp7s0")}; wait $!
        ip -o -4 address show; ip route; ip -o link show enp7s0
        echo ===
        rm described; ip link delete enp7s0
        {PLUG.format("ens10")}; network
        ip -o -4 address show
        echo ===
        ip link set ens10 down; network
        ip route
    """
    late, renamed, down = on_a_server(tmp_path, scene, public=True).split("===")
    assert all(text in late for text in ("enp7s0    inet 10.0.0.7/32", "10.0.0.0/16 via 10.0.0.1", "mtu 1450"))
    assert "default via" not in late
    assert "ens10    inet 10.0.0.7/32" in renamed
    assert "10.0.0.0/16 via 10.0.0.1 dev ens10" in down


def test_pitfall_3_a_server_that_is_never_attached_says_so(tmp_path):
    said = on_a_server(tmp_path, "! network 2>&1", public=True, sleep="", curl="exit 7")
    assert "This server has no address in 10.0.0.0/16" in said


def test_a_server_without_a_public_address_keeps_a_way_out_and_name_servers(tmp_path):
    scene = f"""
        {PLUG.format("any0")}; network; ip route delete default
        network keep & until ip route | grep default; do /bin/sleep 0.05; done
        ip route delete default; until ip route | grep default; do /bin/sleep 0.05; done
    """
    assert on_a_server(tmp_path, scene, public=False).count("default via 10.0.0.1 dev any0") == 2
    assert (tmp_path / "resolv.conf").read_text() == "nameserver 185.12.64.1\nnameserver 185.12.64.2\n"
    resolved = {"systemctl": "", "resolvectl": '[ $# = 1 ] && echo "Link 2 (any0):" || echo "$@"'}
    said = on_a_server(tmp_path, f"{PLUG.format('any0')}; network", public=False, **resolved)
    assert "dns any0 185.12.64.1 185.12.64.2" in said


def test_the_bastion_forwards_only_the_api_inwards_and_hides_the_nodes_outwards(tmp_path):
    # This shell is the bastion. Each listener prints the address that its caller seems to have.
    scene = """
        mount -t tmpfs none /run
        attach() {
            ip netns add $1; ip link add $1 type veth peer name eth0 netns $1
            ip address add $3/24 dev $1; ip link set $1 up
            ip -n $1 address add $2/24 dev eth0; ip -n $1 link set eth0 up
        }
        ip link set lo up
        attach outside 198.51.100.2 198.51.100.1
        attach inside 10.0.0.254 10.0.0.253; ip -n inside route add default via 10.0.0.253
        for place in inside outside; do for port in 6443 10250; do ip netns exec $place listen $port & done; done
        until [ $(ls ready-* 2>/dev/null | wc -l) = 4 ]; do /bin/sleep 0.05; done
        forward; forward
        ip netns exec outside call 198.51.100.1 6443
        ip netns exec outside call 198.51.100.1 10250
        ip netns exec inside call 198.51.100.2 6443
        iptables -t nat -S | grep -c ^-A
    """
    python = f"#!{sys.executable} -IS\nimport os, socket, sys\n"
    listen = """
server = socket.create_server(("", int(sys.argv[1])))
open(f"ready-{os.getpid()}", "w")
while True:
    link, caller = server.accept()
    link.sendall(caller[0].encode())
"""
    call = """
try:
    print(socket.create_connection((sys.argv[1], int(sys.argv[2])), 5).recv(99).decode())
except ConnectionRefusedError:
    print("refused")
"""
    said = apart(
        tmp_path,
        scene,
        forward=user_data.forwarding(HETZNER, "198.51.100.1", 6443),
        iptables=f'exec chroot {debian.artifacts(print)}/image-base /usr/sbin/iptables "$@"',
        sysctl='echo "${3#*=}" >"/proc/sys/$(echo "${3%=*}" | tr . /)"',
        listen=python + listen,
        call=python + call,
    )
    assert said.split() == ["10.0.0.253", "refused", "198.51.100.1", "3"]
