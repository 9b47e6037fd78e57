"""One machine of an ICP cluster, and the commands that run on it one after another."""

from collections.abc import Mapping, Sequence
from typing import Any

import pulumi

from slipway.components import commands, resources
from slipway.components.commands import Hop
from slipway.components.machines.machine import Machine
from slipway.components.plugin import Args
from slipway.components.values import as_input
from slipway.contract import icp as specs
from slipway.settings.core.secret_marks import holds_secret
from slipway.settings.ssh import Credentials, Ssh
from slipway.text import read_text

_Key = tuple[pulumi.Input[str] | None, pulumi.Input[str] | None]


def _key(*choices: Machine | Credentials | None) -> _Key:
    """Returns the first SSH key that one of the `choices` has, with its passphrase."""
    for choice in choices:
        if isinstance(choice, Machine) and choice.private_key is not None:
            return pulumi.Output.secret(choice.private_key), None
        login = choice.ssh if isinstance(choice, Machine) else choice
        if login and login.private_key:
            text = login.private_key.get_secret_value()
        elif login and login.private_key_file:
            try:
                text = read_text(login.private_key_file)
            except ValueError as error:
                cause = "cannot read it" if holds_secret(login.private_key_file) else error
                raise pulumi.RunError(f"The SSH key in `privateKeyFile`: {cause}") from None
        else:
            continue
        return pulumi.Output.secret(text.strip() + "\n"), as_input(login.passphrase)
    return None, None


class Host:
    """One ICP machine. Each command that is declared on it depends on the one before."""

    last: pulumi.Resource
    """The next command waits for this."""

    def __init__(
        self,
        name: str,
        machine: Machine,
        *,
        groups: Sequence[str],
        ssh: Ssh,
        cluster_id: pulumi.Input[str],
        cleans_up: bool,
        untriggered: pulumi.Input[Sequence[str]],
        secrets: Sequence[str],
        opts: pulumi.ResourceOptions,
    ) -> None:
        login = machine.login()
        args = Args(
            specs.HostSpec,
            cluster_id=cluster_id,
            name=machine.name,
            login=login,
            ssh=ssh,
            machine_id=machine.id,
            private_address=machine.private_address,
            cleans_up=cleans_up,
        )
        self.last = self._resource = resources.IcpHost(f"{name}-{machine.name}", args, opts)
        self._parent, self.groups, self._untriggered = opts.parent, groups, untriggered
        self._secrets = secrets
        self._sudo_password = machine.ssh.sudo_password or ssh.sudo_password
        self.access = Args(
            specs.HostAccess, name=machine.name, login=login, cleans_up=cleans_up, host_keys=self._resource.host_keys
        )
        """For another resource of Slipway's plugin that logs in here."""
        self.address: pulumi.Output[str] = self._resource.private_address
        self.token: pulumi.Output[str] = self._resource.machine

        bastion = machine.bastion or machine.ssh.bastion or ssh.bastion
        # As in the provider. A jump host from ~/.ssh/config has no key of ours.
        keys = [_key(machine, ssh), _key(bastion, ssh, machine) if bastion else _key()]
        hops = self._resource.route.apply(lambda route: [specs.Hop.model_validate(hop) for hop in route])
        self._host_key: pulumi.Output[str] = hops.apply(lambda route: route[0].host_key)
        self._route = hops.apply(
            lambda route: [
                Hop(
                    host=hop.host,
                    port=hop.port,
                    user=hop.user,
                    host_key=hop.host_key,
                    private_key=key,
                    passphrase=passphrase,
                )
                for hop, (key, passphrase) in zip(route, keys, strict=False)
            ]
        )

    @property
    def member(self) -> pulumi.Output[str]:
        """This host's line in the boot node's list of members, which lib/icp/members.sh describes."""
        facts = [self.token, self.address, self._resource.hostname, self._resource.sshd_port, self._host_key]
        return pulumi.Output.all(*facts).apply(
            lambda it: f"{it[0]} {it[1]} {it[2]} {int(it[3])} {','.join(self.groups)} {it[4]}"
        )

    def run(
        self,
        name: str,
        script: str,
        values: Mapping[str, Any],
        *,
        after: Sequence[pulumi.Resource] = (),
        shown: bool = True,
    ) -> pulumi.Output[str]:
        """Declares a script to run on this host, and returns its output.

        Each script does only what is missing, so a new key or bastion repeats no work.
        """
        self.last = command = commands.remote_script(
            name,
            f"icp/{script}",
            {**values, "machine": self.token},  # a new machine at the old address is a change too
            route=self._route,
            untriggered=self._untriggered,
            shown=shown,
            secrets=self._secrets,
            sudo_password=self._sudo_password.get_secret_value() if self._sudo_password else None,
            opts=pulumi.ResourceOptions(parent=self._parent, depends_on=[self.last, *after]),
        )
        return command.stdout
