"""The command lines of `slipway init` and `slipway setup`."""

import os
import pathlib
import re
import shlex
import shutil
import subprocess
import sys
from typing import Annotated

import typer

from slipway import features
from slipway.cli.project import examples, origin
from slipway.errors import SlipwayError
from slipway.settings.core import limits

_UP = f"pulumi up --parallel {limits.NODES}"


def _say(text: str) -> None:
    print(f"==> {text}", flush=True)


def _complete(incomplete: str) -> list[str]:
    return [name for name in examples.names() if name.startswith(incomplete)]


def setup() -> None:
    """Give this environment `pulumi` if it has none, and prepare it for offline use if SLIPWAY_OFFLINE is set."""
    has_pulumi = shutil.which("pulumi") or pathlib.Path(sys.prefix, "bin/pulumi").exists()
    if not has_pulumi or os.environ.get("SLIPWAY_OFFLINE"):
        features.LAB.setup(pathlib.Path(sys.prefix), _say)


def init(
    folder: Annotated[pathlib.Path, typer.Argument(metavar="DIR", help="It is made if it is missing.")],
    example: Annotated[
        str, typer.Option(metavar="NAME", help=f"One of {', '.join(examples.names())}.", autocompletion=_complete)
    ] = examples.LAB,
    stack: Annotated[
        str | None, typer.Option("--stack", "-s", help="The stack's name; by default dev in the lab, else prod.")
    ] = None,
    github: Annotated[
        bool, typer.Option("--github", help="Add workflows that review pull requests, apply merges and find drift.")
    ] = False,
    no_install: Annotated[bool, typer.Option("--no-install", help="Only write the files, and make no .venv.")] = False,
) -> None:
    """Write a Pulumi project from an example, and install what it needs into its own .venv."""
    in_lab = example.lower() == examples.LAB
    stack = stack or ("dev" if in_lab else "prod")
    if not re.fullmatch(r"\w[\w.-]{0,99}", stack, re.ASCII):
        raise SlipwayError(f"{stack!r} is not a stack's name.", "Use letters, digits, `-`, `_` and `.`.")
    folder = folder.expanduser()
    chosen = examples.load(example, stack, folder)
    line, wheels = origin.requirement(chosen.extras)
    texts = chosen.files | {"requirements.txt": f"{line}\n{chosen.requirements}"}
    texts |= examples.workflows("prod" if in_lab else stack) if github else {}
    _write(folder, {name: text.encode() for name, text in texts.items()} | wheels)
    print(f"Wrote a Pulumi project to {folder.resolve()}.", flush=True)
    if re.search(r" @ (git\+)?file:", line):
        print("requirements.txt names a folder on this computer. For others and for CI, put your git URL there.")

    preparation = ["slipway", "lab", "setup", "--stack", stack] if in_lab else ["slipway", "setup"]
    steps = [] if folder.resolve() == pathlib.Path.cwd() else [f"cd {shlex.quote(str(folder))}"]
    if no_install:
        steps += ["pulumi install --no-plugins", f".venv/bin/{' '.join(preparation)}"]
    else:
        _install(folder.resolve(), preparation)
    steps.append(". .venv/bin/activate")
    if in_lab:
        steps += [f"{_UP}    # as root on Debian", "slipway lab check"]
    else:
        if chosen.stack_file:
            steps.append(f"slipway rehearse {chosen.stack_file}    # tries it in the lab, as root on Debian")
        edited = chosen.stack_file or "__main__.py"
        steps += ["pulumi login", f"pulumi stack init {stack}"]
        if "secure: replace-me" in texts.get(edited, ""):
            steps.append("pulumi config set --secret --path slipway:SECTION.KEY    # for each `replace-me`")
        steps.append(f"{_UP}    # once {edited} is yours")
    print("\n".join(["\nNext:", *(f"  {step}" for step in steps)]))


def _write(folder: pathlib.Path, files: dict[str, bytes]) -> None:
    """Writes all files or none.

    A file that already has the right content is accepted, so a failed run can be repeated.
    """

    def present(name: str) -> bytes | None:
        return (folder / name).read_bytes() if (folder / name).is_file() else None

    if ignored := present(".gitignore"):
        missing = [line for line in files[".gitignore"].splitlines(True) if line.strip() not in ignored.splitlines()]
        files[".gitignore"] = ignored + (b"\n" if missing and not ignored.endswith(b"\n") else b"") + b"".join(missing)
    for parent in {parent for name in files for parent in (folder / name).parents}:
        if os.path.lexists(parent) and not parent.is_dir():
            raise SlipwayError(f"{parent} is not a folder.", "Nothing was written. Choose another place.")
    taken = [name for name in files if os.path.lexists(folder / name) and present(name) != files[name]]
    if taken := [name for name in taken if not (name == ".gitignore" and present(name) is not None)]:
        raise SlipwayError(f"{folder} has {', '.join(taken)} already.", "Nothing was written. Choose another folder.")
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    (folder / examples.PLUGIN).chmod(0o755)


def _install(folder: pathlib.Path, preparation: list[str]) -> None:
    environment = folder / ".venv"
    is_running_there = pathlib.Path(sys.prefix).resolve() == environment.resolve()
    pip = [str(environment / "bin/python"), "-m", "pip", "install", "--disable-pip-version-check"]
    pip += ["--quiet"] if is_running_there else []
    commands = [] if (environment / "bin/pip").exists() else [[sys.executable, "-m", "venv", str(environment)]]
    commands += [[*pip, "--requirement", "requirements.txt"], [str(environment / "bin/slipway"), *preparation[1:]]]
    _say("Adding what this example needs to .venv" if is_running_there else "Installing requirements.txt into .venv")
    for command in commands:
        if subprocess.run(command, cwd=folder).returncode:
            raise SlipwayError(f"`{shlex.join(command)}` failed.", "Fix what it says, and run `slipway init` again.")
