"""Reading a stack's settings inside a Pulumi program."""

import os
from collections.abc import Collection, Generator
from typing import Any

import pulumi
from pulumi.runtime import config as runtime_config

from slipway import process
from slipway.components import command_line
from slipway.settings.core import secret_marks
from slipway.settings.core.base import InvalidSettingsError
from slipway.settings.core.stackfile import NAMESPACE, StackFile, stray_key_warning
from slipway.settings.lab.facts import PASSPHRASE, REHEARSAL_VARIABLE
from slipway.settings.stack import Settings

_DISTINCTIVE = 8
"""The shortest secret that is searched for in other inputs. A shorter one could occur there by chance."""


class SecretInput(secret_marks.Marked):
    """A secret string that Pulumi resolves to a secret Output, because it awaits every awaitable input."""

    __slots__ = ()

    def __await__(self) -> Generator[Any, None, pulumi.Output[str]]:
        yield from ()
        return pulumi.Output.secret(str(self))


def load_settings() -> Settings:
    """Reads and validates the current stack's settings, and marks their secrets.

    Invalid settings raise a `pulumi.RunError` that lists every validation issue.
    """
    process.configure()  # every Pulumi program starts here
    if command_line.drops_debug_messages():
        # The SDK sends several for each resource, and the whole program waits for each to be received.
        pulumi.log.debug = lambda *_, **__: None
    sections = {}
    for key, text in (runtime_config.get_config_env() | runtime_config.CONFIG.get()).items():
        if key.startswith(NAMESPACE):
            sections[key.removeprefix(NAMESPACE)] = text
        elif stray := stray_key_warning(key, pulumi.get_project()):
            pulumi.log.warn(stray)
    try:
        # Pulumi hands over neither which leaf was encrypted nor how a number was written. The file has both.
        file = StackFile.find(pulumi.get_stack(), command_line.config_file())
        secret = [name for name in sections if runtime_config.is_config_secret(NAMESPACE + name)]
        result = file.read_decrypted(sections, secret, SecretInput)
        for warning in [*result.warnings, *file.size_issues]:
            pulumi.log.warn(str(warning))
        settings = result.require()
    except InvalidSettingsError as error:
        raise pulumi.RunError(str(error)) from None
    practice = settings.lab or os.environ.get(REHEARSAL_VARIABLE)
    if not practice and os.environ.get("PULUMI_CONFIG_PASSPHRASE") == PASSPHRASE:
        real = "a real cluster" if settings.kubeconfig else "real keys" if settings.bootkube else "real machines"
        raise pulumi.RunError(
            f"This stack has {real}, "
            "but uses the lab's backend, whose passphrase is public.\n"
            "Run `unset PULUMI_BACKEND_URL PULUMI_CONFIG_PASSPHRASE`, then `pulumi login` and `pulumi stack init`."
        )
    mark_secrets([*secret_marks.secrets_in(settings)])
    return settings


def mark_secrets(secrets: Collection[str]) -> None:
    """A second guard, for a program that builds a text from a secret and drops the mark, as an f-string does.

    An input of another plugin's resource becomes a secret if it contains one of these, unless that one is short.
    """
    distinctive = {text.strip() for text in secrets if len(text.strip()) >= _DISTINCTIVE}

    def hidden(text: str) -> str:
        return SecretInput(text) if any(secret in text for secret in distinctive) else text

    def transform(args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
        if args.type_.startswith(NAMESPACE):
            return None
        return pulumi.ResourceTransformationResult(secret_marks.with_texts(args.props, hidden), args.opts)

    if distinctive:
        pulumi.runtime.register_stack_transformation(transform)
