"""Installs IBM Cloud Private on any machines, and adds and removes its workers."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pulumi
import pulumi_tls as tls
from pydantic.alias_generators import to_snake

from slipway.components import commands, plugin, resources
from slipway.components.icp import files, login, sources
from slipway.components.icp.host import Host
from slipway.components.icp.platform import Platform
from slipway.components.machines.machine import Machine
from slipway.components.plugin import Args
from slipway.components.values import as_input
from slipway.contract import tokens
from slipway.contract.base import PropertyModel
from slipway.contract.icp import InstallationSpec, InstalledHost, MemberSpec, UninstallerSpec
from slipway.settings.core import secret_marks
from slipway.settings.core.base import InvalidSettingsError, ValidationIssue
from slipway.settings.icp import HostGroup, Icp
from slipway.settings.icp import config as icp_config
from slipway.settings.icp import groups as icp_groups
from slipway.settings.icp import validation as icp_validation
from slipway.settings.icp.config import PASSWORD, Config
from slipway.settings.ssh import Ssh

_CHANGEABLE = ("docker_username", "docker_password")
"""The keys of config.yaml that may change after the installation. The installer rereads them for each new worker."""
_SETTING_OF = {
    "cluster_name": "icp.name",
    "network_cidr": "icp.podCidr",
    "service_cluster_ip_range": "icp.serviceCidr",
    "cluster_lb_address": "icp.clusterAddress",
    "proxy_lb_address": "icp.proxyAddress",
    "management_services": "icp.disabledManagementServices",
}
_REASON = (
    "ICP is installed, and only its workers can come and go. Undo the edit, or build a new cluster. "
    "If you have changed the cluster by hand, accept that with `pulumi up --replace '**:icp:Installation::*'`."
)


class IcpDeployment(pulumi.ComponentResource):
    """Installs IBM Cloud Private on the given machines, and adds and removes its workers.

    Args:
        name: The Pulumi name of the component.
        settings: The `icp` section.
        machines: The connection details of each host.
        groups: The names of the machines in each host group. The masters fill a missing `boot`, `proxy` or `management`
            group.
        platform: What a cloud provides besides machines, such as a load balancer. The default suits your own servers.
        ssh: The SSH settings for whatever a machine does not set itself.
        after: Resources that the installer waits for.
        opts: Pulumi's resource options.
    """

    admin_username: pulumi.Output[str]
    admin_password: pulumi.Output[str]
    console_server: pulumi.Output[str]
    cloudctl: pulumi.Output[str]
    """A POSIX shell command that logs `cloudctl` in to the cluster."""
    outputs: dict[str, Any]
    """The stack outputs, under the names that the Terraform template used."""

    def __init__(
        self,
        name: str,
        *,
        settings: Icp,
        machines: Sequence[Machine],
        groups: Mapping[HostGroup, Collection[str]],
        platform: Platform | None = None,
        ssh: Ssh | None = None,
        after: Sequence[pulumi.Resource] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        platform, ssh = platform or Platform(), ssh or Ssh()
        _check(settings, machines, groups, platform)
        super().__init__(tokens.ICP_DEPLOYMENT, name, None, opts)
        self._prefix, self._settings, self._platform = name, settings, platform
        self._installer = secret_marks.derived(
            settings.installer, settings.image, settings.registry and settings.registry.server
        )
        self._groups = icp_groups.filled(groups)
        self._options = pulumi.ResourceOptions(parent=self, provider=plugin.Provider(name, self, ssh))
        identity = resources.IcpIdentity(name, Args(PropertyModel), self._options)
        self._key = tls.PrivateKey(name, algorithm="RSA", rsa_bits=4096, opts=pulumi.ResourceOptions(parent=self))
        self._untriggered = commands.read_untriggered(identity)
        self._hosts = {
            machine.name: Host(
                name,
                machine,
                groups=[group for group, names in self._groups.items() if machine.name in names],
                ssh=ssh,
                cluster_id=identity.cluster_id,
                cleans_up=platform.keeps_machines,
                untriggered=self._untriggered,
                secrets=list(secret_marks.secrets_in(settings)),
                opts=self._options,
            )
            for machine in sorted(machines, key=lambda machine: machine.name)
        }
        self._boot = self._hosts[self._groups["boot"][0]]

        self._given = icp_config.overrides(settings)
        password: Any = as_input(settings.admin_password) or identity.password
        self._config = self._layers(pulumi.Output.secret(password))
        secrets = [*icp_config.credentials(self._config), *sources.secrets(settings)]
        masks: Any = pulumi.Output.all(*secrets).apply(files.masks)
        self._masks: pulumi.Output[list[str]] = pulumi.Output.secret(masks)

        for node, host in self._hosts.items():
            self._prepare(node, host)
        self._install(machines, after)
        self._export(next(machine for machine in machines if machine.name == self._groups["boot"][0]))
        self.register_outputs({})

    def _layers(self, password: pulumi.Input[str]) -> Config:
        """Returns our keys of `config.yaml`. Each value is a separate input, so it is unknown or secret by itself."""
        settings, balancer = self._settings, self._platform.balancer
        masters, proxies = self._groups["master"], self._groups["proxy"]
        cluster = settings.cluster_address or balancer or self._hosts[masters[0]].address
        proxy = (
            settings.proxy_address or balancer or (cluster if proxies == masters else self._hosts[proxies[0]].address)
        )
        own = icp_config.own(settings, cluster_address=cluster, proxy_address=proxy, password=password)
        return {**own, **self._platform.config, **self._given}

    def _prepare(self, node: str, host: Host) -> None:
        name, share = f"{self._prefix}-{node}", self._platform.registry_share
        self._hook(name, host, "clusterPreconfig")
        values = {"public_key": self._key.public_key_openssh, "mounts_shares": share is not None}
        host.run(f"{name}/prerequisites", "prerequisites", values)
        if share and "master" in host.groups:
            values = {"share": share.source, "username": share.username, "password": share.password}
            host.run(f"{name}/registry", "share", values)
        self._hook(name, host, "clusterPostconfig")

    def _install(self, machines: Sequence[Machine], after: Sequence[pulumi.Resource]) -> None:
        settings, boot = self._settings, self._boot
        docker = {"package": settings.docker.package, "version": settings.docker.version or ""}
        self._hook(self._prefix, boot, "bootPreconfig")
        self._step("docker", docker | sources.download(settings.docker.bundle))
        self._step("image", {"docker_config": sources.docker_config(settings), **sources.download(settings.tarball)})
        shipped = self._step("skeleton", {}, shown=False)
        config = pulumi.Output.all(shipped, self._config).apply(lambda both: self._render(*both))
        self._step("config", {"config": config, "private_key": self._key.private_key_pem})
        members = pulumi.Output.all(*(host.member for host in self._hosts.values())).apply("\n".join)
        self._step("hosts", {"members": members}, after=[host.last for host in self._hosts.values()])
        # It may edit config.yaml, so it is asked again whenever that is rewritten.
        self._hook(self._prefix, boot, "preinstall", config=config, image=settings.installer)
        hooks = self._local_hook("localPreinstall")

        verbosity = f"-{'v' * settings.verbosity}" if settings.verbosity else ""
        claim = self._uninstaller(after).claim
        self._step("install", {"verbosity": verbosity, "uninstaller": claim}, after=[*hooks, *after])
        boot.last = record = self._record()
        api = {"api_port": self._config.get("kube_apiserver_secure_port") or 8001}
        self._step("workers", {**api, "verbosity": verbosity, "members": members})
        for machine in machines:
            if machine.id is not None:
                self._member(machine, api["api_port"], record)
        if self._platform.objects or self._platform.proxy_labels:
            objects = json.dumps({"apiVersion": "v1", "kind": "List", "items": self._platform.objects})
            self._step("apply", {**api, "objects": objects, "proxy_labels": " ".join(self._platform.proxy_labels)})
        self._ca_cert = pulumi.Output.unsecret(self._step("authority", {}, shown=False).apply(files.printed_file))
        self._hook(self._prefix, boot, "postinstall")
        self._local_hook("localPostinstall")

    def _step(
        self,
        script: str,
        values: Mapping[str, Any],
        *,
        after: Sequence[pulumi.Resource] = (),
        shown: bool = True,
    ) -> pulumi.Output[str]:
        values = {**values, "image": self._installer} | ({"masks": self._masks} if shown else {})
        return self._boot.run(f"{self._prefix}/{script}", script, values, after=after, shown=shown)

    def _render(self, skeleton: str, config: Config) -> str:
        try:
            merges = self._settings.config_strategy == "merge"
            shipped = icp_config.parse(files.printed_file(skeleton), "The installer's config.yaml") if merges else {}
        except ValueError as error:
            raise pulumi.RunError(f"{error}. `icp.configStrategy: override` does without it.") from None
        return files.config_yaml(icp_config.merged(shipped, config))

    def _commands(self, hook: str) -> str:
        lines = getattr(self._settings.hooks, to_snake(hook))
        return secret_marks.derived("\n".join(lines).strip(), lines)

    def _hook(self, name: str, host: Host, hook: str, **watched: pulumi.Input[str]) -> None:
        if text := self._commands(hook):
            values = {"hook": hook, "commands": text, "on_failure": self._settings.hooks.on_failure}
            host.run(f"{name}/{hook}", "hook", {**values, **watched, "masks": self._masks})

    def _local_hook(self, hook: str) -> list[pulumi.Resource]:
        if not (text := self._commands(hook)):
            return []
        # These lines count as the user's script, so an edit of them would run every local hook again.
        script = f"set -e\n{text}"
        if self._settings.hooks.on_failure == "continue":
            script = (
                f"(\n{script}\n)\nstatus=$?; ((!status)) || echo warning: the hook {hook} ended with status $status"
            )
        # Only the masks are on standard input, and a new password is no reason to run again.
        options = pulumi.ResourceOptions(parent=self, depends_on=[self._boot.last], ignore_changes=["stdin"])
        name, script = f"{self._prefix}/{hook}", secret_marks.derived(script, text)
        return [commands.local_script(name, script, masked=self._masks, untriggered=self._untriggered, opts=options)]

    def _uninstaller(self, after: Sequence[pulumi.Resource]) -> resources.IcpUninstaller:
        args = Args(UninstallerSpec, **self._boot.access, image=self._installer, masks=self._masks)
        order = pulumi.ResourceOptions(depends_on=[self._boot.last, *after])
        options = pulumi.ResourceOptions.merge(self._options, order)
        return resources.IcpUninstaller(self._prefix, args, options)

    def _member(self, machine: Machine, api_port: pulumi.Input[int], installation: pulumi.Resource) -> None:
        host = self._hosts[machine.name]
        args = Args(
            MemberSpec,
            **self._boot.access,
            node=machine.name,
            groups=host.groups,
            machine=host.token,
            machine_id=machine.id,
            image=self._installer,
            api_port=api_port,
        )
        order = pulumi.ResourceOptions(depends_on=[self._boot.last], deleted_with=installation)
        options = pulumi.ResourceOptions.merge(self._options, order)
        resources.IcpMember(f"{self._prefix}-{machine.name}", args, options)

    def _record(self) -> pulumi.Resource:
        """Declares the guard that refuses edits which ICP cannot apply.

        It exists only once the installer has succeeded.
        """
        shown: dict[str, Any] = {"icp.image": self._installer}
        shown["icp.configStrategy"] = self._settings.config_strategy
        hidden: dict[str, pulumi.Output[str]] = {}
        for key, value in self._config.items():
            text: Any = pulumi.Output.from_input({key: value}).apply(_canonical)
            if key in _SETTING_OF:
                shown[_SETTING_OF[key]] = text
            elif key not in _CHANGEABLE:
                hidden["The admin password" if key == PASSWORD else f"{key} in config.yaml"] = pulumi.Output.secret(
                    text
                )
        hosts = {
            node: Args(InstalledHost, groups=", ".join(host.groups), machine=host.token, address=host.address)
            for node, host in self._hosts.items()
            if list(host.groups) != ["worker"]
        }
        workers = {node: shape for node, shape in self._platform.shapes.items() if node not in hosts}
        args = Args(InstallationSpec, settings=shown, secrets=hidden, hosts=hosts, workers=workers, reason=_REASON)
        options = pulumi.ResourceOptions.merge(self._options, pulumi.ResourceOptions(depends_on=[self._boot.last]))
        return resources.IcpInstallation(self._prefix, args, options)

    def _export(self, boot: Machine) -> None:
        def value(key: str, default: str = "") -> pulumi.Output[str]:
            """Whatever uses it waits for the installation."""
            return pulumi.Output.all(self._config.get(key, default), self._ca_cert).apply(lambda it: str(it[0]))

        self.admin_username = value("default_admin_user", "admin")
        self.admin_password = pulumi.Output.secret(value(PASSWORD))
        self.console_server = value("cluster_lb_address")
        console = pulumi.Output.format("https://{}:{}", self.console_server, value("router_https_port", "8443"))
        account = pulumi.Output.format("id-{}-account", value("cluster_name"))
        self.cloudctl = pulumi.Output.all(
            url=console,
            user=self.admin_username,
            password=self.admin_password,
            account=account,
            authority=self._ca_cert,
        ).apply(lambda known: login.command(**known, checks_tls=not self._settings.skip_ssl_validation))
        api_port = value("kube_apiserver_secure_port", "8001")
        self.outputs = {
            "icp_admin_username": self.admin_username,
            "icp_admin_password": self.admin_password,
            "cloudctl": self.cloudctl,
            "icp_console_url": console,
            "icp_console_server": self.console_server,
            "kubernetes_api_url": pulumi.Output.format("https://{}:{}", self.console_server, api_port),
            "icp_boot_node": boot.address,
            "icp_ca_certificate": self._ca_cert,
            "nodes": {
                node: {"hostGroups": host.groups, "privateAddress": host.address} for node, host in self._hosts.items()
            },
        }


def _canonical(entry: Config) -> str:
    return json.dumps(next(iter(icp_config.merged(entry).values()), None), sort_keys=True)


def _check(
    settings: Icp, machines: Sequence[Machine], groups: Mapping[HostGroup, Collection[str]], platform: Platform
) -> None:
    """Validates the arguments for a custom program. A stack file has passed these checks already."""
    named = {name for names in groups.values() for name in names}
    issues = [
        ValidationIssue(
            ("groups", name), "is in a group and has no machine" if name in named else "is in no host group"
        )
        for name in sorted(named ^ {machine.name for machine in machines})
    ]
    issues += icp_validation.validate_group(settings, groups, has_balancer=platform.balancer is not None)
    if errors := [issue for issue in (*issues, *icp_validation.validate_section(settings)) if not issue.warning]:
        raise InvalidSettingsError(errors)
