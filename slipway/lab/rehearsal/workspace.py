"""A rehearsal's own Pulumi project: its backend, plugins and home, which share nothing with real stacks."""

import dataclasses
import hashlib
import importlib.metadata
import json
import os
import pathlib
import re
import secrets
import shlex
import shutil
import subprocess
import sys
from typing import Any

from pydantic import SecretStr

from slipway import yamlio
from slipway.cli.project.examples import PROGRAM
from slipway.contract import tokens
from slipway.errors import SlipwayError
from slipway.lab.core import conda, plugins, system, upstream
from slipway.lab.core.network import Lab
from slipway.lab.fakes import plugins as fake_plugins
from slipway.lab.rehearsal import clouds
from slipway.lab.rehearsal.addresses import Layout
from slipway.settings.core.leaves import rewritten
from slipway.settings.core.stackfile import NAMESPACE
from slipway.settings.lab.facts import PASSPHRASE, REHEARSAL_VARIABLE

STACK = "rehearsal"
# Whatever is not here stays outside: cloud credentials, the SSH agent, KUBECONFIG, Pulumi's login.
_INHERITED = re.compile(
    r"LANG|LC_\w+|TERM|NO_COLOR|TMPDIR|PYTHONPATH|SSL_CERT_(FILE|DIR)|(?i:(https?|no)_proxy)"
    r"|SLIPWAY_(OFFLINE|DEBIAN_MIRROR|LAB_PREFIX|TIMEOUT_SCALE)"
)
_OWN_NAMES = re.compile(r"Pulumi(\..+)?\.(ya?ml|json)|__main__\.py|__pycache__|\.lab|\.venv|\.git")


@dataclasses.dataclass(frozen=True)
class Workspace:
    folder: pathlib.Path

    @classmethod
    def of(cls, file: pathlib.Path) -> "Workspace":
        """Returns a stack file's workspace, which is below the current folder."""
        stem = re.sub(r"[^\w-]+", "-", file.stem.removeprefix("Pulumi."))[:40]
        place = hashlib.sha256(os.fsencode(os.path.relpath(file.resolve()))).hexdigest()[:6]
        return cls(pathlib.Path.cwd() / ".lab/rehearsals" / f"{stem}-{place}")

    @property
    def project(self) -> pathlib.Path:
        return self.folder / "project"

    @property
    def runner(self) -> pathlib.Path:
        """A script that runs any command against the rehearsal."""
        return self.folder / "run"

    @property
    def programs(self) -> pathlib.Path:
        """The folder of fake programs, which comes first on the rehearsal's PATH."""
        return self.folder / "bin"

    @property
    def kubeconfig(self) -> pathlib.Path:
        return self.project / ".lab/kubeconfig"

    @property
    def labs(self) -> list[Lab]:
        own = [Lab(network["outputs"]["lab"]) for network in self._resources(tokens.LAB_NETWORK)]
        return own + ([self.site] if self.site else [])

    @property
    def site(self) -> Lab | None:
        """The lab of a cloud's fake, which is not in the stack's state."""
        note = self.folder / "site"
        return Lab(note.read_text()) if note.exists() else None

    def make_site(self, cidr: str, say: system.Say) -> Lab:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lab = Lab.create(cidr, say)
        (self.folder / "site").write_text(lab.id)
        return lab

    def _resources(self, kind: str) -> list[dict[str, Any]]:
        state = self.folder / f".pulumi/stacks/slipway/{STACK}.json"
        latest = json.loads(state.read_text())["checkpoint"].get("latest") if state.exists() else None
        return [resource for resource in (latest or {}).get("resources", []) if resource["type"] == kind]

    def recall(self) -> tuple[Layout, bytes]:
        """The layout and the seed of generated secrets, which last for as long as something runs."""
        if not self.labs:
            return Layout(), secrets.token_bytes(16)
        memory = json.loads((self.folder / "memory.json").read_text())
        return Layout(**memory["layout"]), bytes.fromhex(memory["seed"])

    def remember(self, layout: Layout, seed: bytes) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.folder / "memory.json").write_text(json.dumps({"layout": dataclasses.asdict(layout), "seed": seed.hex()}))

    def prepare(self, say: system.Say, *, add_ons: bool, variables: dict[str, str] | None = None) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.project.mkdir(exist_ok=True)
        self._write_runner(variables or {})
        self._link_files()
        shutil.copy(PROGRAM, self.project / "__main__.py")

        own = self.folder / "plugins"
        fake_plugins.write_launcher(own, "slipway", sys.executable, "-m", "slipway.plugin")
        fake_plugins.provide(own)
        folders = dict.fromkeys(["slipway", *fake_plugins.NAMES, *fake_plugins.CLOUDS], own)
        # A stack that has lost its add-ons still needs the plugin to delete them.
        if add_ons or self._resources("pulumi:providers:kubernetes"):
            folders |= self._kubernetes_plugin(say)
        project = {
            "name": "slipway",
            "runtime": {"name": "python", "options": {"toolchain": "pip", "virtualenv": sys.prefix}},
            "plugins": {"providers": [{"name": name, "path": str(path)} for name, path in folders.items()]},
        }
        (self.project / "Pulumi.yaml").write_text(yamlio.dump(project), encoding="utf-8")
        system.run(self.runner, "pulumi", "stack", "select", "--create", STACK)

    def _kubernetes_plugin(self, say: system.Say) -> dict[str, pathlib.Path]:
        if upstream.offline():
            say("Building Pulumi's kubernetes plugin, unless that is done (once, about 7 minutes)")
            return {"kubernetes": plugins.kubernetes_plugin()}
        version = importlib.metadata.version("pulumi-kubernetes")
        say(f"Downloading Pulumi's kubernetes plugin {version}, unless it is installed")
        try:
            system.run(self.runner, "pulumi", "plugin", "install", "resource", "kubernetes", version)
        except SlipwayError as error:
            raise SlipwayError(error.cause, "With SLIPWAY_OFFLINE=1, it is built from its Go module instead.") from None
        return {}

    def _write_runner(self, more: dict[str, str]) -> None:
        pulumi = pathlib.Path(shutil.which("pulumi") or conda.pulumi()).resolve()
        home = self.folder / "home"
        # Downloaded plugins are worth sharing. The login that lies beside them is not.
        shared, link = fake_plugins.pulumi_home() / "plugins", home / ".pulumi/plugins"
        for folder in (shared, link.parent):
            folder.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(shared)
        # The fake plugins are on the PATH too, so that not even a command in another folder finds a real cloud's.
        path = [self.programs, self.folder / "plugins", pulumi.parent, f"{sys.prefix}/bin", os.environ["PATH"]]
        variables = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)} | {
            "PATH": os.pathsep.join(map(str, path)),
            "HOME": str(home),
            "KUBECONFIG": str(self.kubeconfig),
            "SLIPWAY_CACHE": str(system.cache().absolute()),
            "PULUMI_BACKEND_URL": self.folder.as_uri(),
            "PULUMI_CONFIG_PASSPHRASE": PASSPHRASE,
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
            REHEARSAL_VARIABLE: self.site.id if self.site else "yes",
            **{name: value for cloud in clouds.adapters() for name, value in cloud.default_variables.items()},
            **more,
        }
        variables["no_proxy"] = ",".join(
            filter(None, [variables.get("no_proxy") or variables.get("NO_PROXY"), "127.0.0.1"])
        )
        # A proxy's URL may hold a password, so the values go through a file and no command line.
        exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
        (self.folder / "environment").write_text(exports)
        shutil.copy(system.SCRIPTS / "rehearsal-run.sh", self.runner)
        self.runner.chmod(0o700)

    def _link_files(self) -> None:
        """Links the project's files into the workspace, so that relative paths in the settings still resolve."""
        for entry in self.project.iterdir():
            if entry.is_symlink():
                entry.unlink()
        for entry in pathlib.Path.cwd().iterdir():
            if not _OWN_NAMES.fullmatch(entry.name) and not (self.project / entry.name).exists():
                (self.project / entry.name).symlink_to(entry)

    def configure(self, sections: dict[str, Any]) -> None:
        file = self.project / f"Pulumi.{STACK}.yaml"

        def encrypted(_: object, value: Any) -> Any:
            if not isinstance(value, SecretStr):
                return value
            command = ["pulumi", "config", "set", "--secret", "generated:value"]
            system.run(self.runner, *command, stdin=value.get_secret_value())
            return yamlio.load(file.read_bytes())["config"]["generated:value"]

        config = {NAMESPACE + name: section for name, section in rewritten(sections, encrypted).items()}
        file.write_text(yamlio.dump({**yamlio.load(file.read_bytes()), "config": config}), encoding="utf-8")

    def pulumi(self, *arguments: str) -> int:
        """Runs Pulumi with its output on the terminal.

        Ctrl-C goes to Pulumi, which finishes the steps that it has begun.
        """
        process = subprocess.Popen([self.runner, "pulumi", *arguments, "--parallel", "64", "--suppress-outputs"])
        while True:
            try:
                return process.wait()
            except KeyboardInterrupt:
                continue

    def remove(self) -> None:
        shutil.rmtree(self.folder)
