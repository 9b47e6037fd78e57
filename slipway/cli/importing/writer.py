"""Writing an import as a stack file, and telling the user what became of everything."""

import contextlib
import dataclasses
import json
import pathlib
import re
import shlex
from typing import Any

from pydantic import SecretStr

from slipway import yamlio
from slipway.cli import private_files
from slipway.cli.importing import comments, secrets
from slipway.cli.importing.result import Imported
from slipway.cli.project.examples import SCHEMA, SCHEMA_LINE
from slipway.errors import SlipwayError
from slipway.settings.core import introspection, loader
from slipway.settings.core.base import ENCRYPTED, Path, dotted
from slipway.settings.core.leaves import rewritten
from slipway.settings.core.project import Project
from slipway.settings.core.secret_marks import Marked
from slipway.settings.core.stackfile import NAMESPACE, PLACEHOLDER, StackFile

_KEY_FIELDS = {"encryptionsalt", "secretsprovider", "encryptedkey"}


def _present(output: pathlib.Path) -> Any:
    """Loads the existing stack file. Numbers keep their spelling, since Pulumi passes 1.30 on as it is written."""
    try:
        return (yamlio.load_round_trip(output.read_bytes()) if output.exists() else None) or {}
    except yamlio.YamlSyntaxError:
        return None


def project_of(output: pathlib.Path) -> pathlib.Path:
    """The folder that the file's paths are relative to."""
    project = Project.of_stack_file(output)
    folder = project.file.parent if project else output.parent
    return folder.absolute() if project or (folder / "Pulumi.yaml").is_file() else pathlib.Path.cwd()


def check_output(output: pathlib.Path, *, force: bool) -> None:
    """Refuses to overwrite a file, unless it holds only a stack's key, as `pulumi stack init` leaves it."""
    if output.is_dir():
        raise SlipwayError(f"{output} is a folder.", "Name a file, such as Pulumi.prod.yaml.")
    if not output.parent.is_dir():
        raise SlipwayError(f"There is no folder {output.parent}.", "Make it, or choose another --output.")
    present = _present(output)
    fits = isinstance(present, dict) and present.keys() <= {*_KEY_FIELDS, "config", "environment"}
    if not fits or not isinstance(present.get("config") or {}, dict):
        raise SlipwayError(f"{output} exists already, and is not a stack file.", "Choose another --output.")
    keys = {key for key, value in present.items() if value}
    if not force and output.exists() and output.stat().st_size and not (keys and keys <= _KEY_FIELDS):
        raise SlipwayError(
            f"{output} exists already.", "Choose another --output, or replace its settings with --force."
        )


def _secrets(sections: dict[str, Any]) -> dict[Path, str]:
    by_path: dict[Path, str] = {}

    def note(path: Path, value: Any) -> None:
        if isinstance(value, SecretStr):
            by_path[path] = value.get_secret_value()
        elif value and introspection.is_secret(path) and (path[:2] != ("cluster", "proxy") or "@" in value):
            by_path[path] = str(value)
        elif isinstance(value, str) and value.startswith("\t") and "\n" in value:
            by_path[path] = value  # Pulumi cannot load a file that has such a text in plain, however it is quoted

    def note_copy(path: Path, value: Any) -> None:
        if isinstance(value, str) and any(len(secret) > 7 and secret in value for secret in by_path.values()):
            by_path[path] = value

    rewritten(sections, note)
    rewritten(sections, note_copy)
    return by_path


def _setting(path: Path) -> str:
    """As `pulumi config set --path` takes it."""
    parts = (f".{part}" if re.fullmatch(r"[A-Za-z][\w-]*", str(part)) else f"[{json.dumps(part)}]" for part in path[1:])
    return shlex.quote(f"{NAMESPACE}{path[0]}{''.join(parts)}")


def _nodes_file(stack: StackFile, output: pathlib.Path, *, force: bool) -> str | None:
    """The name of a file for the nodes, if they make the settings too large for Pulumi and hold no secret."""
    name = f"nodes.{output.stem.removeprefix('Pulumi.')}.yaml"
    helps = stack.size_issues and not dataclasses.replace(stack, nodes_file=name).size_issues
    is_free = force or not (project_of(output) / name).exists()
    return name if helps and is_free and not any(path[0] == "nodes" for path in stack.encrypted) else None


def _with_nodes_moved(text: str, file: pathlib.Path) -> str:
    """Moves the lines of the section, so that they keep their comments."""
    section = re.search(rf'(?m)^(  "?{NAMESPACE}nodes"?:).*\n((?: {{4}}.*\n|\n)+)', text)
    assert section
    file.write_text(re.sub(r"(?m)^ {4}", "", section[2]), encoding="utf-8")
    return f"{text[: section.start()]}{section[1]} {json.dumps(file.name, ensure_ascii=False)}\n{text[section.end() :]}"


def _list(title: str, lines: list[str]) -> None:
    if lines:
        print("\n".join(["", title, *(f"  {line}" for line in lines)]))


def write(
    imported: Imported,
    output: pathlib.Path,
    *,
    stack: str | None = None,
    force: bool = False,
    skip_secrets: bool = False,
) -> bool:
    """Writes the file and prints the report. Returns whether the settings are valid."""
    check_output(output, force=force)
    if stack and (own := secrets.stack_of(output)) and stack.rpartition("/")[2] != own:
        raise SlipwayError(
            f"{output.name} belongs to the stack {own}, and not to {stack}.", "Make --stack and --output agree."
        )
    secret_values = _secrets(imported.sections)
    plain = {path: text for path, text in secret_values.items() if text}
    with contextlib.chdir(project_of(output)):
        revealed = dict.fromkeys(secret_values, ENCRYPTED) | {path: Marked(text) for path, text in plain.items()}
        checked = loader.read(rewritten(imported.sections, revealed.get), encrypted=secret_values.keys() - plain.keys())
    why_not_encrypted = "--skip-secrets was given" if skip_secrets else secrets.why_cannot_encrypt(output)
    stored: dict[Path, Any] = {}
    document = _present(output)
    others = {
        key: value
        for key, value in (document.pop("config", None) or {}).items()
        if ":" in key and not key.startswith(NAMESPACE)
    }
    if plain and not why_not_encrypted:
        document, stored = secrets.encrypt(output, plain, stack)
    sections = rewritten(imported.sections, ({path: {"secure": PLACEHOLDER} for path in secret_values} | stored).get)
    document["config"] = {NAMESPACE + name: section for name, section in sections.items()} | others
    for_editors = SCHEMA_LINE if (output.parent / SCHEMA).is_file() else ""
    notes = [_without(str(each), plain) for each in [*imported.notes, *checked.warnings]]
    with private_files.replacing(output) as temporary:
        temporary.write_text(text := yamlio.dump_pulumi(document), encoding="utf-8")
        as_read = StackFile.load(temporary)  # only this shows what Pulumi would change
        as_read.nodes_file = _nodes_file(as_read, output, force=force)
        issues = [*checked.errors, *as_read.issues, *as_read.size_issues]
        errors = [(issue.path, _without(str(issue), plain)) for issue in issues if not issue.warning]
        text = comments.added(text, imported, notes, errors)
        if as_read.nodes_file:
            text = _with_nodes_moved(text, project_of(output) / as_read.nodes_file)
        temporary.write_text(for_editors + text, encoding="utf-8")
        temporary.chmod(0o644)

    print(f"Wrote {output} from {imported.origin}" + (f": {checked.settings.summary}." if checked.settings else "."))
    if as_read.nodes_file:
        print(f"The nodes are in {as_read.nodes_file}, because Pulumi limits the size of a stack's settings.")
    _list("Stored as Pulumi secrets:", [dotted(path) for path in stored])
    why = why_not_encrypted if plain and why_not_encrypted else "the import did not have them"
    # Without --stack, the command would overwrite the secret of whichever stack is selected.
    store = f"pulumi config set --secret --stack {shlex.quote(stack or secrets.stack_of(output) or 'STACK')}"
    commands = [f"{store} --path {_setting(path)}" for path in secret_values if path not in stored]
    _list(f"Secrets that are not stored, since {why}. Store each with:", commands)
    _list("Not carried over:", [f"{name}: {why}" for name, why in imported.left_out.items()])
    _list("Before `pulumi up`:", notes)
    _list("To fix in the file:", [error for _, error in errors])
    if imported.verdict:
        print(f"\n{imported.verdict}")
    return not errors


def _without(text: str, plain: dict[Path, str]) -> str:
    for secret in sorted(plain.values(), key=len, reverse=True):
        text = text.replace(secret, "[secret]") if len(secret) > 4 else text
    return text
