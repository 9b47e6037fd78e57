"""Validation of the `icp` section, alone and against the others."""

import re
from collections.abc import Collection, Iterator, Mapping
from ipaddress import IPv4Network

from slipway import features
from slipway.settings.core.base import Path, ValidationIssue
from slipway.settings.icp import HostGroup, Icp
from slipway.settings.icp import config as icp_config
from slipway.settings.icp import groups as icp_groups
from slipway.settings.icp.config import PASSWORD, Config
from slipway.settings.icp.sources import Download, registry_of
from slipway.settings.nodes import Node
from slipway.settings.pools import Pool
from slipway.settings.stack import Settings

_ICP: Path = ("icp",)
_CLOUDS = [cloud for cloud in features.CLOUDS if cloud.icp_builder]
_CLOUD_PATHS: tuple[Path, ...] = tuple((cloud.section,) for cloud in _CLOUDS)
_CLOUD_NAMES = " or ".join(f"`{cloud.section}`" for cloud in _CLOUDS)
_GROUPS: tuple[Path, ...] = (
    ("nodes", "*", "hostGroups", "*"),
    ("pools", "*", "hostGroups", "*"),
    ("pools", "*", "count"),
)
_ALLOWED_SECTIONS = {"icp", "nodes", "pools", "ssh", *(cloud.section for cloud in _CLOUDS)}
_INSTEAD = {
    "cluster": "builds a cluster with kubeadm, and `icp` is set too; remove one of the two",
    "kubeconfig": "names a cluster that exists, while `icp` builds one; remove one of the two",
    "lab": "has none of IBM's images; remove it, and try this file with `slipway rehearse`",
    **{
        cloud.section: f"has none of the systems that ICP runs on; use {_CLOUD_NAMES}, or list servers in `nodes`"
        for cloud in features.CLOUDS
    },
}
_OF_A_MACHINE = {"hostGroups", "address", "privateAddress", "size", "ssh", "count", "exclude", *features.SDKS}
_FOR_A_BALANCER = ("masterPorts", "proxyPorts")
_LIKE_A_GENERATED_ONE = "Aa0" * 10 + "Zz"


def validate(settings: Settings) -> Iterator[ValidationIssue]:
    entries: dict[Path, Node | Pool] = {("nodes", name): node for name, node in settings.listed_nodes.items()}
    entries |= {("pools", name): pool for name, pool in settings.pools.items()}
    section = settings.icp
    if section is None:
        for path in (path for path, entry in entries.items() if entry.host_groups):
            yield ValidationIssue((*path, "hostGroups"), "is for an `icp` stack; use `role` here", (_ICP,))
        return
    present = settings.model_dump(exclude_defaults=True).keys()
    for name in sorted(present - _ALLOWED_SECTIONS):
        yield ValidationIssue(
            (name,), _INSTEAD.get(name, "is for Kubernetes of today, and ICP brings its own; remove this")
        )
    for path, entry in entries.items():
        yield from _entry(path, entry)
    cloud = next((cloud for cloud in _CLOUDS if cloud.of(settings)), None)
    yield from validate_group(section, icp_groups.listed(settings.nodes), has_balancer=cloud is not None)
    yield from validate_section(section)
    if cloud is None:
        yield from _on_own_servers(section)
    elif cloud.icp_validator:
        yield from cloud.icp_validator(section, cloud.of(settings))


def _entry(path: Path, entry: Node | Pool) -> Iterator[ValidationIssue]:
    for key in sorted(entry.model_dump(exclude_defaults=True).keys() - _OF_A_MACHINE):
        messages = {
            "role": "is for kubeadm; ICP has host groups, as in `hostGroups: master`",
            **dict.fromkeys(("min", "max"), "ICP has no autoscaler; give the pool a `count`"),
        }
        yield ValidationIssue((*path, key), messages.get(key, "has no effect on a node of ICP; remove it"))


def validate_group(
    section: Icp, listed: Mapping[HostGroup, Collection[str]], *, has_balancer: bool
) -> Iterator[ValidationIssue]:
    groups = icp_groups.filled(listed)
    masters = len(groups["master"])
    if not masters:
        yield ValidationIssue(("nodes",), "there is no master; give a node or a pool `hostGroups: master`", _GROUPS)
        return
    if len(groups["boot"]) > 1:
        yield ValidationIssue(
            ("nodes",), f"{' and '.join(groups['boot'])} are in the group `boot`; keep one there", _GROUPS
        )
    if masters % 2 == 0:
        message = f"{masters} masters survive no more failures than {masters - 1}; use an odd number"
        yield ValidationIssue(("nodes",), message, _GROUPS, warning=True)
    if not groups["worker"]:
        message = "no node takes workloads; add a worker, or add `worker` to a node's `hostGroups`"
        yield ValidationIssue(("nodes",), message, _GROUPS, warning=True)
    if has_balancer:
        return
    if masters > 1 and not section.cluster_address:
        message = f"{masters} masters need one address; set this to your load balancer"
        yield ValidationIssue(("icp", "clusterAddress"), message, (*_GROUPS, *_CLOUD_PATHS))
    if len(groups["proxy"]) > 1 and groups["proxy"] != groups["master"] and not section.proxy_address:
        message = f"{len(groups['proxy'])} proxies need one address; set this to your load balancer"
        yield ValidationIssue(("icp", "proxyAddress"), message, (*_GROUPS, *_CLOUD_PATHS))


def validate_section(section: Icp) -> Iterator[ValidationIssue]:
    yield from _image(section)
    for path, download in {("tarball",): section.tarball, ("docker", "bundle"): section.docker.bundle}.items():
        yield from _download(("icp", *path), download) if download else ()
    if section.docker.bundle and section.docker.model_fields_set & {"package", "version"}:
        yield ValidationIssue(
            ("icp", "docker", "bundle"), "takes the place of `package` and `version`; keep one of the two ways"
        )
    try:
        given = icp_config.overrides(section)
    except ValueError as error:
        yield ValidationIssue(("icp", "configFile"), str(error))
        return
    yield from _password(section, given)
    yield from _networks(section, given)
    if given.get("ansible_user", icp_config.INSTALLER_USER) != icp_config.INSTALLER_USER:
        message = f"only {icp_config.INSTALLER_USER} gets the installer's key; remove `ansible_user`"
        yield ValidationIssue(
            place_of(section, "ansible_user"), f"{message}, unless that user has another login", warning=True
        )
    for key in ("cluster_name", "cluster_lb_address", "default_admin_user"):
        if key in given and not (isinstance(given[key], str) and given[key]):
            yield ValidationIssue(
                place_of(section, key), f"`{key}` is part of the login, and must be text; quote or remove it"
            )


def _networks(section: Icp, given: Config) -> Iterator[ValidationIssue]:
    """Checks the pod and service networks for overlap if the user's `config` overrides either."""
    own = {"network_cidr": section.pod_cidr, "service_cluster_ip_range": section.service_cidr}
    try:
        pods, services = (IPv4Network(given.get(key, cidr), strict=False) for key, cidr in own.items())
    except ValueError:  # encrypted, removed, or a template for Ansible
        return
    if (keys := sorted(own.keys() & given.keys())) and pods.overlaps(services):
        message = f"`{keys[0]}` makes the pods' {pods} overlap the services' {services}; move one of them"
        yield ValidationIssue(place_of(section, keys[0]), message, (("icp", "podCidr"), ("icp", "serviceCidr")))


def place_of(section: Icp, key: str) -> Path:
    """Where the user gave a key of ICP's config.yaml."""
    return ("icp", "config", key) if key in section.config else ("icp", "configFile")


def _image(section: Icp) -> Iterator[ValidationIssue]:
    path: Path = ("icp", "image")
    named, registry = registry_of(section.image), section.registry
    if registry and section.tarball:
        yield ValidationIssue(
            ("icp", "tarball"), "`registry` is set too, and the images have one source; keep one of the two"
        )
    elif registry and named:
        yield ValidationIssue(
            path, f"names the registry {named}, and `registry.server` goes before it; take it out here"
        )
    elif section.tarball and "@" in section.image:
        yield ValidationIssue(path, "an image from a tarball has no digest; give its tag, and use `tarball.sha256`")
    elif not (registry or section.tarball or named) and section.image.endswith("-ee"):
        message = "Docker Hub has no Enterprise Edition; set `tarball` or `registry`, or use a tag without `-ee`"
        yield ValidationIssue(path, message, (("icp", "registry"), ("icp", "tarball")), warning=True)
    if registry:
        yield from _pair(("icp", "registry"), bool(registry.username), bool(registry.password))


def _pair(path: Path, username: bool, password: bool) -> Iterator[ValidationIssue]:
    if username != password:
        given, missing = ("username", "password") if username else ("password", "username")
        yield ValidationIssue((*path, missing), f"is missing, and `{given}` is set; give both or neither")


def _download(path: Path, download: Download) -> Iterator[ValidationIssue]:
    yield from _pair(path, bool(download.username), bool(download.password))
    ways = {"username": download.username, "accountKey": download.account_key, "sasToken": download.sas_token}
    logins = [key for key, value in ways.items() if value]
    url = ((*path, "url"),)
    if logins and download.is_nfs:
        yield ValidationIssue((*path, logins[0]), "NFS takes no login; remove this", url)
    elif len(logins) > 1:
        yield ValidationIssue((*path, logins[1]), f"`{logins[0]}` is set too; keep one of them")
    elif download.account_key and not download.blob_account:
        message = "must be a blob's for `accountKey`, as in https://ACCOUNT.blob.core.windows.net/CONTAINER/FILE"
        yield ValidationIssue((*path, "url"), message)


def _password(section: Icp, given: Config) -> Iterator[ValidationIssue]:
    depends_on: tuple[Path, ...] = (
        ("icp", "config", "password_rules"),
        ("icp", "config", PASSWORD),
        ("icp", "configFile"),
    )
    path: Path = place_of(section, PASSWORD) if PASSWORD in given else ("icp", "adminPassword")
    password = given.get(PASSWORD, section.admin_password and section.admin_password.get_secret_value())
    try:
        rules = icp_config.password_rules(given)
    except ValueError as error:
        yield ValidationIssue(place_of(section, "password_rules"), str(error))
        return
    if PASSWORD in given and section.admin_password:
        yield ValidationIssue(path, f"has `{PASSWORD}`, and `adminPassword` is set too; keep one of them")
    elif not isinstance(password, str | None) or "\0" in (password or ""):
        yield ValidationIssue(path, f"`{PASSWORD}` must be text; quote it")
    elif broken := [rule.pattern for rule in rules if not re.search(rule, password or _LIKE_A_GENERATED_ONE)]:
        if password is None:
            message = f"is missing, and a generated one would break your rule {broken[0]}; set it"
        elif broken == [icp_config.DEFAULT_RULE]:
            message = (
                "ICP takes a password of 32 or more letters, digits or hyphens; choose such a one, leave it out to "
                "have one generated, or give `icp.config` other `password_rules`"
            )
        else:
            message = f"the password breaks the rule {broken[0]} of your `password_rules`; change one of the two"
        yield ValidationIssue(path, message, depends_on)


def _on_own_servers(section: Icp) -> Iterator[ValidationIssue]:
    for key in sorted(section.model_dump(exclude_defaults=True).keys() & {*_FOR_A_BALANCER}):
        yield ValidationIssue(
            ("icp", key), f"has no effect without the {_CLOUD_NAMES} section; remove it", _CLOUD_PATHS
        )
