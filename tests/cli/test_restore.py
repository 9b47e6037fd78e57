import json
import os
import subprocess
import sys

from tests.provider.kubeadm.backup.test_archive import sealed

# A fake, which presses Ctrl-C and then takes a while to end its steps, as Pulumi does.
PULUMI = """#!/bin/bash
[[ $1 == up ]] || { echo '{"deployment": {}}'; exit; }
trap '' INT
kill -INT 0
sleep 1
[[ -e $SLIPWAY_RESTORE ]] && exit 7
"""


def test_ctrl_c_leaves_pulumi_its_time_and_the_archive(tmp_path):
    archive, key, _ = sealed(tmp_path)
    (tmp_path / "pulumi").write_text(PULUMI)
    (tmp_path / "pulumi").chmod(0o755)
    command = [f"{sys.prefix}/bin/slipway", "restore", archive, "--identity", key]
    environment = os.environ | {"PATH": f"{tmp_path}:/usr/bin:/bin"}
    assert subprocess.run(command, env=environment, start_new_session=True).returncode == 7


def test_add_ons_are_refreshed_only_when_the_api_is_back(tmp_path):
    archive, key, _ = sealed(tmp_path)
    resources = [
        {"urn": "host", "type": "slipway:index:Host", "inputs": {}},
        {"urn": "object", "type": "kubernetes:core/v1:ConfigMap", "inputs": {}},
        {"urn": "removal", "type": "slipway:index:KubeProxyRemoval", "inputs": {"kubeconfig": "text"}},
    ]
    state = json.dumps({"deployment": {"resources": resources}})
    report = 'echo "${SLIPWAY_RESTORE:+restoring} ${*:1:$#-2}"'
    fake = f"#!/bin/bash\n[[ $1 == stack ]] && echo '{state}' || {report}\n"
    (tmp_path / "pulumi").write_text(fake)
    (tmp_path / "pulumi").chmod(0o755)
    command = [f"{sys.prefix}/bin/slipway", "restore", archive, "--identity", key]
    lines = subprocess.check_output(command, env=os.environ | {"PATH": f"{tmp_path}:/usr/bin:/bin"}, text=True)
    runs = [line for line in lines.splitlines() if not line.startswith("The ")]
    assert runs == ["restoring refresh --yes --skip-preview --target=host", "restoring up", " up --refresh"]
