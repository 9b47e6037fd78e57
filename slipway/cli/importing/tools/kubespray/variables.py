"""One host's variables, with `{{ name }}` filled in. Any other template is left out, and never run."""

import re
from typing import Any

from slipway.cli.importing.tools.draft import Draft
from slipway.cli.importing.tools.kubespray.inventory import VAULT, Inventory, Unsafe
from slipway.cli.importing.tools.setting import MISSING, Setting

TEMPLATE = "a template, which the import does not run"
ENCRYPTED = "encrypted with Ansible Vault"
_REFERENCE = re.compile(r"\{\{\s*([A-Za-z_]\w*(?:\.\w+)*)\s*\}\}")
_JINJA = re.compile(r"\{[{%#]")
_ROOM = 1 << 20
"""The characters that references may add to one variable, so that they cannot multiply without end."""
_LEAST_COST = 200


class _UnreadableError(Exception):
    pass


class Variables:
    def __init__(self, inventory: Inventory, host: str, draft: Draft) -> None:
        self.host, self._draft = host, draft
        self.defined = inventory.variables_of(host)
        self.asked: set[str] = set()
        self.unreadable: set[str] = set()
        self._room = _ROOM

    def __getitem__(self, name: str) -> Setting:
        self.asked.add(name)
        if (raw := self.defined.get(name)) is None:
            return MISSING
        self._room = _ROOM
        return self._draft.track(Setting(raw.origin, raw.path, self._readable(raw)))

    def first(self, *names: str) -> Setting:
        """The first of these that is defined. It overrides the others."""
        chosen, *others = [self[name] for name in names if name in self.defined] or [MISSING]
        for each in others:
            self._draft.skip(each, "another setting overrides it")
        return chosen

    def _readable(self, raw: Setting) -> Any:
        """The value without its parts that cannot be read. Those are reported."""
        if raw.entries:
            return {
                each.key: value
                for each in raw.entries
                if (value := self._readable(each)) is not None or each.value is None
            }
        if raw.items:
            return [value for each in raw.items if (value := self._readable(each)) is not None]
        try:
            return self._filled(raw.value)
        except (_UnreadableError, RecursionError) as error:
            why = str(error) if isinstance(error, _UnreadableError) else TEMPLATE  # it names itself
            # A part has a place of its own, so that it is listed even if the rest of its variable is carried over.
            part = raw if len(raw.path) == 1 else Setting(f"{raw.origin} ", raw.path, None)
            self._draft.skip(self._draft.track(part), why)
            self.unreadable.add(str(raw.path[0]))
            self._draft.note(f"{raw.name} is {why}, so the file lacks its value. Add it if it matters.")
            return None

    def _filled(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._filled(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._filled(item) for item in value]
        if not isinstance(value, str):
            return value
        if isinstance(value, Unsafe):
            return str(value)
        if value.startswith(VAULT):
            raise _UnreadableError(ENCRYPTED)
        if _JINJA.search(_REFERENCE.sub("", value)):
            raise _UnreadableError(TEMPLATE)
        if whole := _REFERENCE.fullmatch(value):
            return self._named(whole[1])
        return _REFERENCE.sub(lambda match: str(self._named(match[1])), value)

    def _named(self, reference: str) -> Any:
        name, _, inner = reference.partition(".")
        if reference == "inventory_hostname":
            return self.host
        self._room -= _LEAST_COST
        if name not in self.defined or self._room < 0:
            raise _UnreadableError(TEMPLATE)
        setting = self.defined[name][inner] if inner else self.defined[name]
        value = self._filled(setting.value)
        self._room -= len(str(value))
        if value is None or self._room < 0:
            raise _UnreadableError(TEMPLATE)
        self._draft.skip(setting, "its value stands where other variables name it")
        if name.startswith("vault_") and isinstance(value, str) and len(value) > 7:
            self._draft.secret_texts.add(value)
        return value
