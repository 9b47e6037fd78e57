"""The variables of the module that installs Cilium on a cluster that exists."""

import contextlib
from typing import Any

from pydantic import SecretStr, ValidationError

from slipway.cli.importing import secret_patterns
from slipway.cli.importing.variables import Module, Variables
from slipway.settings.cilium import Cilium
from slipway.settings.cilium import values as cilium_values
from slipway.settings.core.base import InvalidSettingsError
from slipway.settings.helm import arguments as helm_arguments
from slipway.settings.helm import values as helm_values
from slipway.settings.helm.files import Values

_CHARTS_POOL = "10.0.0.0/8"


def _convert(variables: Variables) -> dict[str, Any]:
    arguments = variables.word("cilium_helm_extra_args")
    parsed = helm_arguments.parse([arguments] if arguments else [])
    if moved := [name for name in parsed.files if variables.moved(name) != name.removeprefix("./")]:
        variables.notes.append(f"cilium.helmArgs names {', '.join(moved)}. Make that relative to the project.")
    seconds = variables.number("cilium_wait_timer")
    timeout = f"{seconds}s" if seconds % 60 else f"{seconds // 60}m"
    section: dict[str, Any] = {
        "chart": _guarded(_chart(variables)),
        "version": variables.word("cilium_helm_version"),
        "releaseName": variables.word("cilium_helm_release_name"),
        "namespace": variables.word("cilium_namespace"),
        "valuesFile": variables.path("cilium_helm_values_file_path"),
        "overrideFile": variables.path("cilium_helm_values_override_file_path"),
        "environment": _environment(variables) or None,
        "helmArgs": _guarded(arguments),
        "wait": None if parsed.options.keys() & {"wait", "atomic"} else False,
        "timeout": None if "timeout" in parsed.options else timeout,
        "preInstallScript": _guarded(variables.text("pre_cilium_install_script")),
        "postInstallScript": _guarded(variables.text("post_cilium_install_script")),
    }
    if variables.flag("wait_for_total_control_plane_nodes"):
        section["waitForControlPlanes"] = {
            "count": variables.number("total_control_plane_nodes"),
            "selector": variables.word("control_plane_nodes_label_selector"),
            "timeout": timeout,
        }
    if variables.flag("install_kube_prometheus_servicemonitor_crd"):
        section["serviceMonitorCrd"] = {"version": variables.word("kube_prometheus_crds_version")}
    if key := variables.secret("ipsec_key"):
        section["encryption"] = {"type": "ipsec", "key": key}
    if variables.flag("disable_kube_proxy"):
        section["kubeProxy"] = {"replace": True, "namespace": variables.word("kube_proxy_namespace")}
    if variables.flag("deploy_etcd_cluster"):
        section["etcd"] = True
        variables.notes.append("cilium.etcd starts a new, empty etcd on the control planes that `nodes` lists.")

    if plain := _plain_text(section):
        variables.notes.append(f"Free text can hide a secret. Before you commit the file, read {', '.join(plain)}.")
    variables.notes.append(
        'If the release still runs, follow "Take over a running Cilium" in Slipway\'s docs/how-to/cilium.md.'
    )
    values = _values(section, variables)
    for setting, value in {"encryption": "encryption.enabled", "kubeProxy": "kubeProxyReplacement"}.items():
        if setting in section and values is not None and not cilium_values.is_on(values, value):
            variables.notes.append(f"cilium.{setting} turns on the chart's {value}, which your values leave off.")
    kubeconfig = {"file": variables.path("path_to_kubeconfig_file"), "podCidr": _pod_network(values, variables)}
    return {"kubeconfig": kubeconfig, "cilium": section}


def _chart(variables: Variables) -> str | None:
    chart = variables.word("cilium_helm_chart")
    if not chart or chart == "cilium/cilium":
        return None
    if chart.startswith(".") or ("://" not in chart and (variables.folder / chart).exists()):
        place = variables.moved(chart)
        return place if place.startswith((".", "/", "~")) else f"./{place}"
    return chart


def _guarded(text: str | None) -> str | SecretStr | None:
    return SecretStr(text) if text and secret_patterns.in_text(text) else text


def _plain_text(section: dict[str, Any]) -> list[str]:
    free = {name: section[name] for name in ("helmArgs", "preInstallScript", "postInstallScript")}
    free |= {f"environment.{name}": value for name, value in (section["environment"] or {}).items()}
    return [f"cilium.{name}" for name, value in free.items() if value and isinstance(value, str)]


def _environment(variables: Variables) -> dict[str, Any]:
    name, built_in = "extra_provisioner_environment_variables", {*cilium_values.variables(Cilium()), "KUBECONFIG"}
    given = variables.mapping(name)
    variables.leave(
        "the module's own value wins, as Slipway's does", *(f"{name}.{key}" for key in given if key in built_in)
    )
    return {
        key: SecretStr(value) if value and secret_patterns.in_name(key) else _guarded(value)
        for key, value in given.items()
        if key not in built_in
    }


def _values(section: dict[str, Any], variables: Variables) -> Values | None:
    """Returns the values that the module gave to Helm, or None if the settings are too invalid to tell."""
    with contextlib.chdir(variables.project), contextlib.suppress(ValidationError, InvalidSettingsError):
        cilium = Cilium.model_validate(_revealed(section))
        return helm_values.user_values(cilium, cilium_values.variables(cilium))
    return None


def _revealed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _revealed(item) for key, item in value.items()}
    return value.get_secret_value() if isinstance(value, SecretStr) else value


def _pod_network(values: Values | None, variables: Variables) -> str | None:
    """Returns the pod network of the running release, which must not change."""
    if values is None:
        variables.notes.append(
            "The values could not be read, so kubeconfig.podCidr is not set. It must be the running release's pool: "
            f"the first of {cilium_values.POOL}, or {_CHARTS_POOL} if you never set that."
        )
        return None
    if cilium_values.ipam_mode(values) != "cluster-pool":
        return None
    if not (pool := cilium_values.pod_pool(values)):
        variables.notes.append(f"kubeconfig.podCidr is the chart's {_CHARTS_POOL}, since your values name no pool.")
    return pool[0] if pool else _CHARTS_POOL


MODULE = Module(
    "the Cilium module",
    {
        "cilium_helm_chart": "cilium/cilium",
        "cilium_helm_extra_args": "",
        "cilium_helm_release_name": "cilium",
        "cilium_helm_values_file_path": None,
        "cilium_helm_values_override_file_path": None,
        "cilium_helm_version": None,
        "cilium_namespace": "kube-system",
        "cilium_wait_timer": 1800,
        "control_plane_nodes_label_selector": "node-role.kubernetes.io/control-plane",
        "deploy_etcd_cluster": False,
        "disable_kube_proxy": False,
        "extra_provisioner_environment_variables": {},
        "install_kube_prometheus_servicemonitor_crd": True,
        "ipsec_key": "",
        "kube_prometheus_crds_version": "v0.13.0",
        "kube_proxy_namespace": "kube-system",
        "path_to_kubeconfig_file": None,
        "post_cilium_install_script": "",
        "pre_cilium_install_script": "",
        "total_control_plane_nodes": 3,
        "wait_for_total_control_plane_nodes": False,
    },
    _convert,
)
