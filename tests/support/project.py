"""A copy of the Pulumi project with a backend of its own, driven through the real CLI."""

import contextlib
import json
import os
import pathlib
import re
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass

from ruamel.yaml import YAML

from slipway.lab.core import conda, system

ROOT = pathlib.Path(__file__).parents[2]
ONLY_HOSTS = [
    "--continue-on-error",
    *(f"--target=**{kind}::**" for kind in ("providers:slipway", ":KubeadmCluster", ":Identity", ":Host")),
]
"""Options with which `up` prepares the hosts, and starts no cluster."""
_NOT_INHERITED = ("PULUMI_", "SSH_", "KUBECONFIG", "PYTHONDONTWRITEBYTECODE")
_STEP = re.compile(r"^\s*(\+-|\+\+|--|[-+~])\s+(\S+:\S+:\S+) (\S+) ", re.MULTILINE)


def eventually(condition, seconds=120, pause=1):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(pause)
    return result


def _end_orphans(session):
    """A killed Pulumi leaves its language host and the kubernetes plugin behind. Our provider must end by itself."""
    for folder in pathlib.Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # it has just ended
            pid = int(folder.name)
            command = (folder / "cmdline").read_bytes()
            if os.getsid(pid) == session and (b"pulumi-language-" in command or b"resource-kubernetes" in command):
                os.kill(pid, signal.SIGKILL)


@dataclass
class Result:
    code: int
    text: str
    stdout: str

    def __contains__(self, words):
        return " ".join(words.split()) in " ".join(self.text.split())

    def __repr__(self):
        return f"exit {self.code}:\n{self.text[-6000:]}"

    @property
    def changes(self):
        """Such as {"+ Node cluster-w-1"}. A replacement is `+-`. The checks that follow the Nodes are left out."""
        steps = _STEP.findall(self.text)
        return {
            f"{'+-' if len(sign) == 2 else sign} {kind.rpartition(':')[2]} {name}"
            for sign, kind, name in steps
            if kind not in ("pulumi:pulumi:Stack", "slipway:index:NetworkCheck", "slipway:index:KubeletVerification")
        }


class Project:
    name = "slipway"

    def __init__(self, folder, stack="test", backend=None):
        self.folder, self.stack, self.config = pathlib.Path(folder), stack, {}
        self.backend = backend or self.folder / "backend"
        self.home = self.folder / "home"
        self.home.mkdir(parents=True)
        self.backend.mkdir(exist_ok=True)
        for name in ("Pulumi.yaml", "__main__.py"):
            shutil.copy(ROOT / name, self.folder)
        shutil.copytree(ROOT / "plugin", self.folder / "plugin")
        (self.folder / ".venv").symlink_to(sys.prefix)
        # Before each run Pulumi asks `python -m pip list` which plugins to download, which takes a second.
        (self.folder / "pip.py").write_text("print([])\n")
        path = os.pathsep.join([f"{sys.prefix}/bin", os.environ["PATH"]])
        cli = os.environ.get("SLIPWAY_TEST_PULUMI") or shutil.which("pulumi", path=path) or conda.pulumi()
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
        self.env = inherited | {
            "PATH": os.pathsep.join([str(pathlib.Path(cli).resolve().parent), path]),
            "HOME": str(self.home),
            "PYTHONPATH": str(ROOT),
            "SLIPWAY_CACHE": str(system.cache()),
            "PULUMI_BACKEND_URL": f"file://{self.backend}",
            "PULUMI_CONFIG_PASSPHRASE": "test-only",
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
        }
        self._ready = False

    @property
    def file(self):
        return self.folder / f"Pulumi.{self.stack}.yaml"

    def _save(self):
        """Writes `config`, a plain map of sections that tests edit in place."""
        if not self._ready:
            self._ready = True
            self.run("pulumi", "stack", "select", "--create", self.stack)
        yaml = YAML(typ="safe", pure=True)
        yaml.sort_base_mapping_type_on_output = False
        document = yaml.load(self.file) if self.file.exists() else {}
        sections = {name if ":" in name else f"slipway:{name}": value for name, value in self.config.items()}
        yaml.dump({**document, "config": json.loads(json.dumps(sections))}, self.file)

    def secret(self, text):
        """An encrypted value, to put anywhere in `config`."""
        self._save()
        self.run("pulumi", "config", "set", "--secret", "scratch:value", stdin=text)
        return YAML(typ="safe", pure=True).load(self.file)["config"]["scratch:value"]

    def run(self, *command, ok=True, stdin="", env=None):
        """`ok=False` expects a failure, and `ok=None` takes either."""
        done = subprocess.run(
            [str(word) for word in command],
            cwd=self.folder,
            env=self.env | (env or {}),
            input=stdin,
            text=True,
            capture_output=True,
            timeout=2400,
        )
        result = Result(done.returncode, done.stdout + done.stderr, done.stdout)
        with (self.folder / "commands.log").open("a") as log:
            log.write(f"$ {' '.join(map(str, command))}\n{result.text}\n")
        assert ok is None or (done.returncode == 0) == ok, result
        return result

    def pulumi(self, *arguments, **options):
        self._save()
        return self.run("pulumi", *arguments, **options)

    def slipway(self, *arguments, **options):
        self._save()
        return self.run("slipway", *arguments, **options)

    def preview(self, *arguments, **options):
        return self.pulumi("preview", *arguments, **options)

    def up(self, *arguments, **options):
        return self.pulumi("up", "--yes", "--skip-preview", "--parallel", "32", *arguments, **options)

    def interrupt_up(self, when):
        """Kills `pulumi up` as soon as `when()` holds, then unlocks the stack as the docs say."""
        self._save()
        with (self.folder / "commands.log").open("a") as log:
            command = ["pulumi", "up", "--yes", "--skip-preview"]
            run = subprocess.Popen(
                command, cwd=self.folder, env=self.env, stdout=log, stderr=log, start_new_session=True
            )
        try:
            eventually(lambda: run.poll() is not None or when(), seconds=900, pause=0.1)
            assert run.poll() is None, "the run ended before it could be interrupted"
        finally:
            run.kill()
            run.wait()
            _end_orphans(run.pid)
        self.pulumi("cancel", "--yes")

    def refresh(self, *arguments, **options):
        return self.pulumi("refresh", "--yes", "--skip-preview", *arguments, **options)

    def destroy(self, *arguments, **options):
        return self.pulumi("destroy", "--yes", "--skip-preview", "--parallel", "32", *arguments, **options)

    def unprotect(self):
        self.run("pulumi", "state", "unprotect", "--all", "--yes")

    def assert_settled(self):
        self.preview("--expect-no-changes")

    def assert_no_drift(self):
        run = self.preview("--refresh", "--expect-no-changes")
        assert not any(words in run for words in ("drifted", "Cannot check", "unreachable")), run

    def outputs(self):
        return json.loads(self.run("pulumi", "stack", "output", "--json", "--show-secrets").stdout)

    def resources(self, kind=""):
        """As they are stored: secrets stay encrypted."""
        path = self.backend / ".pulumi/stacks" / self.name / f"{self.stack}.json"
        latest = json.loads(path.read_text())["checkpoint"].get("latest") or {}
        return [resource for resource in latest.get("resources", []) if resource["type"].endswith(kind)]

    def urn(self, kind, name):
        return next(each["urn"] for each in self.resources(f":{kind}") if each["urn"].endswith(f"::{name}"))

    def stored_text(self):
        return "\n".join(path.read_text() for path in self.backend.rglob("*.json*"))

    def clone(self, folder):
        """The same stack from a checkout in another place."""
        other = Project(folder, self.stack, self.backend)
        shutil.copy(self.file, other.file)
        other.config = json.loads(json.dumps(self.config))
        return other
