"""What all kinds of resources have in common."""

from collections.abc import Callable

from slipway.lab.fakes.hetzner import requests
from slipway.lab.fakes.hetzner.offer import Record
from slipway.lab.fakes.hetzner.project import Project, RefusedError


class Kind:
    """The API calls `create`, `edit`, `delete`, and `do_NAME` for an action. A method's annotation names its body."""

    path: str
    busy = ""
    """The error for a change while an action runs on the resource, if that is refused."""

    def __init__(self, project: Project) -> None:
        self.project = project

    def derived(self, record: Record) -> Record:
        """Returns the fields that follow from other records."""
        return {}

    def view(self, record: Record) -> Record:
        return {key: value for key, value in record.items() if key[0] != "_"} | self.derived(record)

    def shown(self, record: Record) -> Record:
        return {self.path[:-1]: self.view(record)}

    def act(self, command: str, record: Record, work: Callable[[], None] | None = None) -> Record:
        return {"action": self.project.act(command, self.path, record, work)}

    def edit(self, record: Record, body: requests.Edit) -> Record:
        if body.name and body.name != record["name"]:
            self.project.require_free(self.path, body.name)
        record.update(body.record())
        return self.shown(record)

    def delete(self, record: Record) -> Record | None:
        if record.get("protection", {}).get("delete"):
            raise RefusedError("protected", f"{self.path[:-1]} deletion is protected")
        self.project[self.path].remove(record)
        return None


class Protectable(Kind):
    def do_change_protection(self, record: Record, body: requests.Protection) -> Record:
        record["protection"] |= body.record()
        return self.act("change_protection", record)
