"""What the plugin loads, since every Pulumi command waits for it."""

import subprocess
import sys

_PREVIEW = """
import sys
from slipway import features
from slipway.plugin import Handlers, _load_only_the_protocol

_load_only_the_protocol()
import slipway.provider.runtime.server
assert "slipway.contract.kubeadm" not in sys.modules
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
