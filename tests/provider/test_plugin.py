"""What the plugin loads, since every Pulumi command waits for it."""

import subprocess
import sys

from slipway.contract.kubeadm import ClusterOfNode
from slipway.provider.kubeadm.resources.host import Host

_PREVIEW = """
import sys
from slipway.plugin import Handlers, _load_only_the_protocol

_load_only_the_protocol()
import slipway.provider.runtime.server
assert "pydantic" not in sys.modules
from slipway import features
from slipway.provider.handlers import HANDLERS

for kind, handler in HANDLERS.items():
    if ".icp." not in handler:
        Handlers()[kind]
print(*sys.modules)
for handler in HANDLERS:
    Handlers()[handler]
for row in features.ALL:
    row.handlers and row.handlers.load()
assert "pulumi.output" not in sys.modules
"""


def test_the_handlers_of_a_kubeadm_cluster_load_without_ssh_and_all_without_the_sdk():
    modules = subprocess.run(
        [sys.executable, "-c", _PREVIEW], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "slipway.provider.kubeadm.resources.node" in modules
    assert "asyncssh" not in modules


def test_the_handlers_of_a_plain_cluster_load_without_cryptography_and_yaml():
    code = (
        "from slipway.provider.kubeadm.resources import cluster, host, identity, network_check, node\n"
        "from slipway.provider.kubeadm.add_ons import dns, network_policy\n"
        "cluster.authority.changes({}, {'roster': {}}, {'roster': {}})\n"
        "import sys; print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"cryptography", "yaml", "ruamel.yaml"}.isdisjoint(modules)


def test_nodes_with_the_same_settings_share_them():
    def settings(**own):
        inputs = {"name": "w", "role": "worker", "login": {"address": "w"}, "clusterId": "c", "version": "1.34.3"}
        return Host().parse(inputs | {"settings": {"version": "1.34.3", **own}}).settings

    assert settings() is settings()
    assert settings(dnsDomain="other.test").dns_domain == "other.test"


def test_nodes_share_the_logins_of_the_control_planes():
    def access(value):
        inputs = {"clusterId": "c", "endpoint": "e", "authorityHash": "h", "controlPlanes": {"cp": value}}
        return ClusterOfNode.model_validate(inputs).control_planes["cp"]

    line = '{"login": {"address": "cp"}}'
    assert access(line) is access(line)
    assert access(line) == access({"login": {"address": "cp"}})
