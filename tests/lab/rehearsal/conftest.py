"""Listeners on loopback that play everything real that a file names. A test fails if one is connected to."""

import json
import select
import socket

import pytest


class RealThings(dict):
    def __missing__(self, name):
        self[name] = socket.create_server(("127.0.0.1", 0))
        return self[name]

    def port(self, name):
        return self[name].getsockname()[1]

    def at(self, name):
        return f"127.0.0.1:{self.port(name)}"

    @property
    def touched(self):
        """Nothing accepts, so any connection is still waiting."""
        return [name for name, listener in self.items() if select.select([listener], [], [], 0)[0]]


@pytest.fixture
def real(project):
    """Also sets the user's shell up for the real stack."""
    things = RealThings()
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "prod",
        "contexts": [{"name": "prod", "context": {"cluster": "prod", "user": "prod"}}],
        "clusters": [{"name": "prod", "cluster": {"server": f"https://{things.at('API')}"}}],
        "users": [{"name": "prod", "user": {"token": "real"}}],
    }
    for name, text in {".kube": json.dumps(kubeconfig), ".ssh": f"Host *\n  ProxyJump {things.at('jump')}\n"}.items():
        (project.home / name).mkdir()
        (project.home / name / "config").write_text(text)
    project.env |= {
        "KUBECONFIG": str(project.home / ".kube/config"),
        "PULUMI_BACKEND_URL": f"http://{things.at('state')}",
        "AWS_SECRET_ACCESS_KEY": "real-cloud-key",
    }
    yield things
    touched = things.touched
    for listener in things.values():
        listener.close()
    assert touched == []
