"""Cutting the kubelet's connections, with real sockets in a network namespace that has only its loopback."""

import json
import os
import pathlib
import subprocess
import sys

import pytest

from slipway.host import shell

# This process plays the API server and another client of it. A child stands in for the kubelet.
SCENE = """
import json, socket, subprocess, sys
library, host = sys.argv[1:]
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
family = socket.AF_INET6 if ":" in host else socket.AF_INET
servers = [socket.create_server((host, port), family=family) for port in (6443, 2379)]
STATES = '''
def states(connections):
    return ["cut" if each.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) else "open" for each in connections]
'''
exec(STATES)
CHILD = f'''
import json, socket
{STATES}
connections = [socket.create_connection(({host!r}, port)) for port in (6443, 6443, 2379)]
print(flush=True)
input()
print(json.dumps(states(connections)))
'''
other = socket.create_connection((host, 6443))
with subprocess.Popen([sys.executable, "-c", CHILD], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as kubelet:
    kubelet.stdout.readline()
    server = f"[{host}]" if ":" in host else host
    stand_ins = f"local_server() {{ echo 'https://{server}:6443'; }}; systemctl() {{ echo {kubelet.pid}; }}"
    subprocess.run(["bash", "-euc", f"{stand_ins}; . {library}; cut_kubelet_off >&2"], check=True)
    print(json.dumps({"kubelet": json.loads(kubelet.communicate(b"\\n")[0]), "other": states([other])}))
"""


@pytest.mark.lab
@pytest.mark.skipif(os.geteuid() != 0, reason="a network namespace needs root")
@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_only_the_kubelets_connections_to_its_api_server_are_cut(host):
    library = pathlib.Path(shell.__file__).parent / "scripts/lib/kubelet/workarounds.sh"
    command = ["unshare", "--net", sys.executable, "-c", SCENE, library, host]
    found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=30).stdout)
    assert found == {"kubelet": ["cut", "cut", "open"], "other": ["open"]}
