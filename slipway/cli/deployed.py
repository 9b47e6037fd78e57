"""Reads what a stack has deployed from Pulumi's state, and connects to its hosts."""

import asyncio
import json
import re
import subprocess
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from slipway.cli.stacks import StackOption as StackOption
from slipway.cli.stacks import pulumi_command as pulumi_command
from slipway.cli.stacks import selected_stack as selected_stack
from slipway.contract import tokens
from slipway.contract.kubeadm import ClusterSpec, ClusterState
from slipway.errors import SlipwayError
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.runtime.handler import Operation, Session
from slipway.settings.backup import Backup
from slipway.settings.core.stackfile import NAMESPACE, StackFile, parse_section
from slipway.settings.ssh import Ssh
from slipway.settings.stack import Settings

Result = TypeVar("Result")
_WHY_PULUMI_FAILS = (
    "Its own error is above. This command needs the project's folder, a stack, and the key to its secrets. "
    "`pulumi stack init` makes a stack."
)


def pulumi_json(stack: str | None, *arguments: str) -> Any:
    """Runs a Pulumi command and parses its JSON output.

    Pulumi's own messages and prompts, such as for a passphrase, go to the terminal.
    """
    result = subprocess.run(pulumi_command(stack, *arguments), stdout=subprocess.PIPE, text=True)
    if result.returncode:
        raise SlipwayError(f"`pulumi {' '.join(arguments[:2])}` failed.", _WHY_PULUMI_FAILS)
    return json.loads(result.stdout)


@dataclass
class Deployed:
    """A stack's resources as they are in its state, with secrets decrypted."""

    resources: list[dict[str, Any]]
    session: Session

    @classmethod
    def load(cls, stack: str | None) -> "Deployed":
        session = Session()

        def revealed(value: Any) -> Any:
            if isinstance(value, dict) and "plaintext" in value and len(value) == 2:
                session.redactor.learn(secret := revealed(json.loads(value["plaintext"])))
                return secret
            if isinstance(value, dict):
                return {key: revealed(item) for key, item in value.items()}
            return [revealed(item) for item in value] if isinstance(value, list) else value

        resources = pulumi_json(stack, "stack", "export", "--show-secrets")["deployment"].get("resources", [])
        return cls([revealed(resource) for resource in resources if not resource.get("delete")], session)

    def of_type(self, kind: str) -> list[dict[str, Any]]:
        return [resource for resource in self.resources if resource["type"] == kind]

    def only(self, kind: str, what: str) -> dict[str, Any]:
        matches = self.of_type(kind)
        if not matches:
            raise SlipwayError(f"This stack has no {what}.", "Check --stack, or run `pulumi up` first.")
        if len(matches) > 1:
            raise SlipwayError(f"This stack has more than one {what}, and this command works on a stack with one.")
        return matches[0]

    @property
    def _cluster(self) -> dict[str, Any]:
        self.refuse_icp()
        return self.only(tokens.CLUSTER, "kubeadm cluster")

    def refuse_icp(self) -> None:
        if self.of_type(tokens.ICP_DEPLOYMENT) and not self.of_type(tokens.CLUSTER):
            raise SlipwayError(
                "This stack has IBM Cloud Private, and this command is for clusters that kubeadm built.",
                'Log in with `eval "$(pulumi stack output cloudctl --show-secrets)"`, which also sets up kubectl.',
            )

    @property
    def spec(self) -> ClusterSpec:
        return ClusterSpec.model_validate(self._cluster["inputs"])

    @property
    def state(self) -> ClusterState:
        return ClusterState.model_validate(self._cluster["outputs"])

    async def api(self, op: Operation) -> apis.Api:
        return await apis.find(op, self.spec.cluster_id, self.spec.control_planes, wait=0)

    @property
    def ssh(self) -> Ssh:
        """The SSH settings of the stack's last update."""
        hosts = self.of_type(tokens.HOST) or self.of_type(tokens.ICP_HOST)
        urn = (hosts or [self._cluster])[0]["provider"].rpartition("::")[0]
        provider = next(resource for resource in self.resources if resource["urn"] == urn)
        return Ssh.model_validate(provider["inputs"].get("ssh"))

    def run(self, work: Callable[[Operation], Awaitable[Result]], ssh: Ssh | None = None) -> Result:
        self.session.connections.defaults = ssh or self.ssh

        async def quiet(level: str, text: str) -> None:
            pass

        async def main() -> Result:
            try:
                return await work(Operation(self.session, quiet))
            except SlipwayError as error:
                # The provider's code, which commands share, words its advice for `pulumi up`.
                error.remedy = re.sub(r"(?<=[Rr]un )`pulumi up`(?= again)", "this command", error.remedy)
                raise
            finally:
                self.session.connections.close()

        return asyncio.run(main())


def configured_sections(stack: str | None) -> tuple[dict[str, Any], list[str]]:
    """Slipway's sections as they are in the stack's configuration now, decrypted, and those that hold a secret."""
    entries = pulumi_json(stack, "config", "--json", "--show-secrets")
    own = {key.removeprefix(NAMESPACE): entry for key, entry in entries.items() if key.startswith(NAMESPACE)}
    sections = {name: entry.get("objectValue", parse_section(entry.get("value"))) for name, entry in own.items()}
    return sections, [name for name, entry in own.items() if entry.get("secret")]


def settings_of(stack: str | None, sections: dict[str, Any], secret: list[str]) -> Settings:
    """The settings in what `configured_sections` returns."""
    return StackFile.find(stack or selected_stack()).read_decrypted(sections, secret).require()


def configured_backup(stack: str | None) -> Backup | None:
    """The `backup` section as it is in the stack's configuration now, which needs no state."""
    section = configured_sections(stack)[0].get("backup") or None
    if section is None:
        return None
    try:
        return Backup.model_validate(section)
    except ValueError:
        raise SlipwayError("The stack's `backup` section has an error.", "`slipway validate` says how.") from None
