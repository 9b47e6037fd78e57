"""Making a checkout's environment ready for the lab: its commands, and the backend of the dev stack."""

import os
import pathlib
import shlex
import shutil
from collections.abc import Callable

from slipway.lab import conda, system
from slipway.lab.facts import PASSPHRASE
from slipway.settings.versions import LAB_VERSION

_MARK = "# Slipway's lab"


def kubeconfig(project: pathlib.Path) -> pathlib.Path:
    return project / ".lab" / "kubeconfig"


def variables(project: pathlib.Path) -> dict[str, str]:
    return {
        "PULUMI_BACKEND_URL": f"file://{project / '.lab'}",
        "PULUMI_CONFIG_PASSPHRASE": PASSPHRASE,
        "KUBECONFIG": str(kubeconfig(project)),
    }


def set_up(project: pathlib.Path, environment: pathlib.Path, say: system.Say) -> None:
    commands = environment / "bin"
    path = os.pathsep.join([str(commands), os.environ["PATH"]])
    sources: dict[str, Callable[[], pathlib.Path]] = {
        "pulumi": conda.pulumi,
        "kubectl": lambda: conda.kubectl(LAB_VERSION),
    }
    for name, fetch in sources.items():
        if not shutil.which(name, path=path):
            say(f"Fetching {name} from conda-forge (about 10 s)")
            (commands / name).unlink(missing_ok=True)
            (commands / name).symlink_to(fetch())

    _extend_activation(commands / "activate", variables(project))
    (project / ".lab").mkdir(mode=0o700, exist_ok=True)
    if not list((project / ".lab").glob(".pulumi/stacks/*/dev.json")):
        env = {**variables(project), "PATH": path, "PULUMI_SKIP_UPDATE_CHECK": "true"}
        system.run("pulumi", "stack", "select", "--create", "dev", env=env, cwd=project)


def _extend_activation(script: pathlib.Path, values: dict[str, str]) -> None:
    """Activation sets the variables, and `deactivate` gives the user's own back."""
    lines = [line for line in script.read_text().splitlines() if not line.endswith(_MARK)]
    restore, select = [], []
    for name, value in values.items():
        saved = f"_SLIPWAY_OLD_{name}"
        restore.append(
            f'    case "${{{saved}-}}" in =*) export {name}="${{{saved}#=}}" ;; unset) unset {name} ;; esac; '
            f"unset {saved}  {_MARK}"
        )
        select.append(
            f'{saved}="${{{name}+=${name}}}"; : "${{{saved}:=unset}}"; export {name}={shlex.quote(value)}  {_MARK}'
        )
    start = next(index for index, line in enumerate(lines) if line.startswith("deactivate ()")) + 1
    script.write_text("\n".join([*lines[:start], *restore, *lines[start:], *select, ""]))
