"""The fake Hetzner Cloud for a test project, with fake hosts as its servers."""

import contextlib
import socket

import asyncssh

from slipway.lab.fakes.hetzner import cloud_init, fabric
from slipway.lab.fakes.hetzner.api import Api, serving
from slipway.lab.fakes.hetzner.project import Hardware, Project
from slipway.provider.hetzner.api import ADDRESS_VARIABLE
from tests.support.fakes.plugins import add_command_and_tls

# The whole stack but for its objects in Kubernetes, which the fake hosts have no API for.
PROGRAM = """
from slipway.components import add_ons, stack
from slipway.components.configuration import load_settings
from slipway.components.machines.hetzner import cloud

def declare(context, **_):
    if context.settings.autoscaler:
        groups = context.cloud.node_groups(context.cluster)
        context.parts += [context.built.rotate_join_token(restart=True, config=groups.cloud_config)]

add_ons.declare = declare
stack.build(load_settings())
"""


class FakeHosts(Hardware):
    """Each server is a fake host with the key from its user data. Its power shows in the world's events."""

    def __init__(self, world):
        self.world, self.servers = world, {}
        world["bastion"]  # its port must be known before it is made

    def _key(self, server):
        return "bastion" if server["name"].endswith("-bastion") else str(server["id"])

    def boot(self, server):
        first, key = cloud_init.read(server["name"], server["_user_data"]), self._key(server)
        host = self.world[key]
        self.world.cut_off(key)
        host.name, host.is_cut_off = first.hostname, False
        if text := first.files.get("etc/ssh/ssh_host_ed25519_key"):
            host.key = asyncssh.import_private_key(text)
        self.world.keys += map(asyncssh.import_public_key, server["_keys"])
        self.servers[key] = server
        self.world.power_on(key)
        self.world.events.append(f"power-on {host.name}")
        self.plug(server)
        if host.stamp.get("node") in self.world.nodes:
            host.do_reboot()

    def plug(self, server):
        if self._key(server) in self.servers:
            self.world[self._key(server)].address = fabric.private_address(server)

    def halt(self, server, *, gently):
        if self.servers.pop(key := self._key(server), None):
            self.world.events.append(f"{'shutdown' if gently else 'power-cut'} {self.world[key].name}")
            self.world.power_off(key)

    def lead(self, connection, address, _):
        """As the bastion, to the running server that has this private address."""
        hosts = (self.world[key] for key, each in self.servers.items() if fabric.private_address(each) == address)
        return next((connection.forward_connection("127.0.0.1", host.port) for host in hosts), False)


@contextlib.contextmanager
def without_hosts(project, hardware=None):
    """Gives a project the fake plugin, and yields the API that it calls."""
    with serving(Api(Project(hardware))) as api:
        api.project.action_seconds = 0
        add_command_and_tls(project)
        project.env |= {ADDRESS_VARIABLE: api.url, "no_proxy": "127.0.0.1", "SLIPWAY_TIMEOUT_SCALE": "0.02"}
        yield api


@contextlib.contextmanager
def cluster_on_hetzner(project, world):
    """Yields the API. The project's settings have one control plane and one worker."""
    hosts = FakeHosts(world)
    world.lead = hosts.lead
    with without_hosts(project, hosts) as api, socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))  # the cluster's API as this computer sees it, which refuses every connection
        endpoint = f"127.0.0.1:{dead.getsockname()[1]}"
        (project.folder / "__main__.py").write_text(PROGRAM)
        project.config = {
            "cluster": {"version": "1.34.3", "network": "none", "externalEndpoint": endpoint, "protect": False},
            "hetzner": {
                "token": project.secret(api.token),
                "location": "fsn1",
                "size": "cx23",
                "allowedNetworks": "198.18.0.0/24",
                "bastion": {"externalAddress": f"127.0.0.1:{world['bastion'].port}"},
            },
            "nodes": {"cp-1": {"role": "control-plane"}, "w-1": {}},
        }
        yield api
