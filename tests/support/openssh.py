"""OpenSSH's client programs for tests, and SSH servers on loopback that record who logs in to them."""

import asyncio
import contextlib
import subprocess
import tempfile
import threading

import asyncssh

from slipway.lab.core import system
from tests.support.project import eventually
from tests.support.simulator import end_other_tasks

PASSWORD = "open sesame"


def install():
    system.apt_install(print, {"ssh": "openssh-client"}, {})


@contextlib.contextmanager
def agent(*files):
    """A real ssh-agent with these keys. Gives the path of its socket."""
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/an agent"
        with subprocess.Popen(["ssh-agent", "-D", "-a", path], stdout=subprocess.DEVNULL) as process:
            try:
                add = ["env", f"SSH_AUTH_SOCK={path}", "ssh-add", "-q", *files]
                eventually(lambda: not subprocess.run(add, capture_output=True).returncode, 30, 0.05)
                yield path
            finally:
                process.terminate()


class _Server(asyncssh.SSHServer):
    def __init__(self, site, name):
        self.site, self.name, self.key = site, name, None

    def connection_made(self, connection):
        self.connection = connection

    def public_key_auth_supported(self):
        return True

    def validate_public_key(self, username, key):
        self.key = self.site.authorized.get(key.public_data) if username not in self.site.barred else None
        return self.key is not None

    def validate_ca_key(self, username, key):
        self.key = "certificate"
        return key.public_data == self.site.ca.public_data

    def password_auth_supported(self):
        return True

    def validate_password(self, username, password):
        self.key = "password"
        return password == PASSWORD

    def auth_completed(self):
        self.site.logins.append((self.name, self.connection.get_extra_info("username"), self.key))

    def connection_requested(self, host, port, *_):
        return host == "127.0.0.1" and port in self.site.ports.values()


class Site:
    """Servers by name. `logins` has the server, the user and the name of the key of each login, in order."""

    def __init__(self):
        self.ports, self.host_keys, self.authorized, self.barred, self.logins = {}, {}, {}, set(), []
        self.ca = asyncssh.generate_private_key("ssh-ed25519")
        self._servers, self._loop = [], asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def serve(self, name, *, certified_as=None, run=lambda process: process.exit(0)):
        key = self.host_keys[name] = asyncssh.generate_private_key("ssh-ed25519")
        certificate = certified_as and self.ca.generate_host_certificate(key, name, principals=[certified_as])

        async def listen():
            options = {"server_host_keys": [(key, certificate)], "process_factory": run, "encoding": None}
            return await asyncssh.create_server(lambda: _Server(self, name), "127.0.0.1", 0, **options)

        self._servers.append(asyncio.run_coroutine_threadsafe(listen(), self._loop).result())
        self.ports[name] = self._servers[-1].get_port()

    def recorded_logins(self):
        """A server records a login just after it has told the client, so this waits for the servers' thread."""
        asyncio.run_coroutine_threadsafe(asyncio.sleep(0), self._loop).result()
        return list(self.logins)

    def close(self):
        for server in self._servers:
            self._loop.call_soon_threadsafe(server.close)
        asyncio.run_coroutine_threadsafe(end_other_tasks(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
