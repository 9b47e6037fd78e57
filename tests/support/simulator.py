"""Fake hosts: real SSH servers on loopback, which act out our scripts instead of running them.

They let the real engine and the real provider run without root. They prove order and decisions, not the scripts.
"""

import asyncio
import contextlib
import ipaddress
import itertools
import threading
from datetime import timedelta

import asyncssh

from slipway.provider.kubeadm.decide import admin_access
from tests.support.fakes.add_ons import AddOns
from tests.support.simulated_host import WITHOUT_EFFECT, Host, ScriptFailedError, certificate


async def end_other_tasks():
    """Such as those of spare sessions, which would complain whenever they are collected."""
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)


class _Server(asyncssh.SSHServer):
    def __init__(self, host):
        self.host = host

    def connection_made(self, connection):
        self.connection = connection
        self.host.connections.append(connection)

    def public_key_auth_supported(self):
        return True

    def validate_public_key(self, username, key):
        self.host.user = username
        return self.host.world.admits(key)

    def connection_requested(self, host, port, *_):
        return self.host.world.lead(self.connection, host, port)


class World:
    """Hosts by name, made on first use, and the cluster that they form."""

    _UNEVENTFUL = (
        "observe",
        "observe-ipv6",
        "serving",
        "kubectl",
        "etcd-members",
        "etcdctl",
        "clock",
        "image-names",
        "can-restore",
        "read-pki",
        "take-inventory",
        "node-problems",
        "read-keys",
        "kubelet-settings",
        "copies",
        "await-scripts",
        "probe",
        "inspect",
        "pod-probe",
        "network-clues",
        "mirrors",
        "health",
        "api-read",
        "api-ready",
        "kubelet-certificates",
        "stale-tokens",
    )

    def __init__(self):
        self.hosts, self.nodes, self.members, self.tokens = {}, {}, {}, set()
        self.version, self.most_drained, self.classes = None, 0, {}
        self.add_ons = AddOns()
        self.stored, self.archived_keys = "", None
        """The ClusterConfiguration, and the keys for Secrets that a restore brings back."""
        self.max_pods = None
        """That of the stored KubeletConfiguration, which a node takes when it joins or is upgraded."""
        self.fewest_members, self.skewed = 99, set()
        """etcd's smallest size, and the workers whose kubelet has been newer than an API server."""
        self.kubelet_config = {"metadata": {}, "data": {"kubelet": "{}"}}
        self.objects = {}
        """Those of the cluster's inventory, by key."""
        self.proxy_objects, self.cluster_info = [], ""
        """The objects that list the API servers, and the kubeconfig that was last patched into `cluster-info`."""
        self.admins, self.issued_group = [admin_access.subject("Group", admin_access.GROUP)], None
        """The subjects of kubeadm's binding for administrators, and the group of the newest kubeconfig."""
        self.approver_objects, self.lost_logs = {}, set()
        """The second has the nodes that an API server has begun to verify while their certificates were self-signed."""
        self.events = []
        """Such as `join w-1`, in order."""
        self.faults = {}
        """For an event, a function of the script's values that gives what it prints as it fails."""
        self.failing_hooks = set()
        self.pauses = {}
        """Seconds, or a function that says when the pause is over, by event or by script."""
        self.waits = set()
        """The events that have had to wait for a script which was still running."""
        self.dropped, self.blocked = [], set()
        """What the network loses, and the nodes whose pod traffic is blocked."""
        self.etcd_is_full, self.api_answers = False, {}
        """The second has an HTTP status and a body for each path that differs from a healthy cluster's."""
        self.tests_network, self.network_tests = False, 0
        self.wrong_pod_addresses = {}
        """By node, the address that its test pod reports until it is deleted. Nothing answers there."""
        self.overlaps, self._running = set(), []
        self.unknown_scripts = set()
        self.counter = itertools.count(1)
        self.authority = certificate(timedelta(days=3650))
        self.keys = [asyncssh.generate_private_key("ssh-ed25519")]
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def __getitem__(self, name):
        if name not in self.hosts:
            self.hosts[name] = Host(self, name, f"198.51.100.{len(self.hosts) + 11}")
            self.power_on(name)
        return self.hosts[name]

    @property
    def private_key(self):
        return self.keys[0].export_private_key().decode()

    @property
    def cordoned(self):
        return [name for name, node in self.nodes.items() if node["spec"].get("unschedulable")]

    def node(self, name, **settings):
        host, role = self[name], "control-plane" if name.startswith("cp-") else "worker"
        return {
            "role": role,
            "address": "127.0.0.1",
            "ssh": {"port": host.port},
            "privateAddress": host.address,
        } | settings

    def pod_address(self, name):
        return str(ipaddress.IPv4Network(self.nodes[name]["spec"]["podCIDR"])[2])

    def test_pod(self, name):
        address = self.wrong_pod_addresses.get(name) or self.pod_address(name)
        status = {"conditions": [{"type": "Ready", "status": "True"}], "podIPs": [{"ip": address}]}
        is_up = self.nodes[name]["status"]["conditions"][0]["status"] == "True"
        return {"metadata": {"name": name, "uid": name}, "spec": {"nodeName": name}, "status": status if is_up else {}}

    def admits(self, key):
        return key.public_data in [each.public_data for each in self.keys]

    def lead(self, connection, address, port):
        """As a bastion, a host leads only to its fellow fakes."""
        return address == "127.0.0.1" and port in [each.port for each in self.hosts.values()]

    def only(self, *kinds):
        return [event for event in self.events if event.split()[0] in kinds]

    def _await(self, work):
        return asyncio.run_coroutine_threadsafe(work(), self._loop).result()

    def power_on(self, name):
        host = self.hosts[name]

        async def listen():
            options = {"server_host_keys": [host.key], "process_factory": host.handle, "encoding": None}
            return await asyncssh.create_server(lambda: _Server(host), "127.0.0.1", host.port, **options)

        host.server = self._await(listen)
        host.port = host.server.get_port()

    def cut_off(self, name):
        """SSH no longer reaches the host, which goes on running."""
        host = self.hosts[name]

        async def stop():
            host.server.close()
            for connection in host.connections:
                connection.abort()

        if host.server:
            self._await(stop)
        host.server, host.is_cut_off = None, True

    def power_off(self, name):
        self.cut_off(name)
        self.hosts[name].is_cut_off = False
        with contextlib.suppress(KeyError):
            self.nodes[name]["status"]["conditions"][0] |= {"status": "Unknown", "message": "Kubelet stopped posting"}

    async def perform(self, host, script, values):
        event = f"{script} {host.name}"
        waits = script == "await-scripts" or values.get("settle") == "true"
        while waits and any(self._changes(host, other) for other in self._running):
            self.waits.add(event)
            await asyncio.sleep(0.05)
        if script not in self._UNEVENTFUL:
            self.events.append(event)
        self.overlaps |= {frozenset((event, other)) for other in self._running}
        self._running.append(event)
        pause = self.pauses.get(event, self.pauses.get(script, 0))
        while callable(pause) and not pause():  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        await asyncio.sleep(0 if callable(pause) else pause)
        self._running.remove(event)
        if event in self.faults:
            raise ScriptFailedError(self.faults[event](values))
        return self.simulate(host, script, values)

    def simulate(self, host, script, values):
        """What the script prints. An unknown one also fails `close`, since the provider may tolerate its failure."""
        if method := getattr(host, f"do_{script.replace('-', '_')}", None):
            return method(**values)
        if script not in WITHOUT_EFFECT:
            self.unknown_scripts.add(script)
            raise ScriptFailedError(f"the simulator does not know the script {script}")
        return ""

    def _changes(self, host, event):
        script, name = event.split()
        return name == host.name and script not in self._UNEVENTFUL

    def overlapped(self, first, second):
        return frozenset((first, second)) in self.overlaps

    def close(self):
        for name in self.hosts:
            self.power_off(name)
        self._await(end_other_tasks)
        self._loop.call_soon_threadsafe(self._loop.stop)
        assert not self.unknown_scripts, (
            f"The simulator does not know {sorted(self.unknown_scripts)}. "
            "In simulated_host.py, give each a `do_` method or add it to WITHOUT_EFFECT."
        )
