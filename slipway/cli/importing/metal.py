"""The variables of the module that builds a kubeadm cluster on Equinix Metal."""

from typing import Any

from slipway.cli.importing.variables import Module, Variables
from slipway.settings import versions
from slipway.settings.load_balancer import release_of
from slipway.settings.metal import metro_of

_OLDEST = "1.33.4"


def _convert(variables: Variables) -> dict[str, Any]:
    variables.leave("Slipway needs no such program", "calicoctl_version", "cilium_cli_version")
    variables.leave("the module did not use it; it is host 10 of the service network", "kubernetes_dns_ip")
    if variables.choice("storage", "rook-ceph", ""):
        why = "the module installs Rook and Ceph, which Slipway has no setting for; install them yourself"
        variables.leave(why, "storage", even_default=True)
        variables.leave("goes with storage", "rook_ceph_version")
    metro, version, workers = variables.word("metro"), _version(variables), variables.number("worker_count")
    cni, plan = variables.choice("cni", "Calico", "Cilium", ""), variables.word("worker_plan")
    scaled = variables.choice("cluster_autoscaler", "enabled", "disabled", "") == "enabled"
    pools: dict[str, Any] = {f"{metro}-worker".lower(): {"count": workers, "size": plan}} if workers else {}
    for name in ("pool1", "pool2") if scaled else ():
        pools[name] = {"min": 0, "max": 10, "size": plan, "metal": {"hardwareReservationId": "prefer"}}
    variables.notes.append("This stack builds a new project and cluster. It takes over nothing that Terraform made.")
    controller = f"quay.io/equinix-oss/cloud-provider-equinix-metal:{variables.word('ccm_release')}"
    return {
        "cluster": {
            "version": version,
            "apiPort": variables.number("kubernetes_port"),
            "podCidr": variables.word("kubernetes_cluster_cidr"),
            "serviceCidr": variables.word("kubernetes_service_cidr"),
            "dnsDomain": variables.word("kubernetes_dns_domain"),
            "network": None if cni else "none",
        },
        "metal": {
            "authToken": variables.secret("auth_token"),
            "organizationId": variables.word("organization_id"),
            "projectName": variables.word("project_name"),
            "metro": metro,
            "bgpPassword": variables.secret("BGP_Password"),
            "operatingSystem": "ubuntu_22_04",
            "cloudController": {"image": controller},
        },
        "nodes": {
            f"{metro}-{variables.word('hostname')}".lower(): {
                "role": "control-plane",
                "size": variables.word("controller_plan"),
            }
        },
        "pools": pools or None,
        # Calico's manifest, which the module applies, tunnels everything by IPIP.
        "calico": {"version": variables.word("calico_version"), "encapsulation": "IPIP"} if cni == "Calico" else None,
        "cilium": {"version": _bare(variables, "cilium_version")} if cni == "Cilium" else None,
        "loadBalancer": _load_balancer(variables),
        "autoscaler": _autoscaler(variables, version, metro) if scaled else None,
    }


def _bare(variables: Variables, name: str) -> str | None:
    return (variables.word(name) or "").removeprefix("v") or None


def _version(variables: Variables) -> str | None:
    version = _bare(variables, "kubernetes_version")
    if (release_of(version) or (2, 0)) >= (1, versions.OLDEST_MINOR):
        return version
    why = f"Slipway builds Kubernetes 1.{versions.OLDEST_MINOR} and newer, so {version} became {_OLDEST}"
    variables.leave(why, "kubernetes_version", even_default=True)
    variables.notes.append(f"The add-ons keep the module's versions. Check that they support Kubernetes {_OLDEST}.")
    return _OLDEST


def _load_balancer(variables: Variables) -> dict[str, Any] | None:
    kind = variables.choice("service_loadbalancer", "MetalLB", "MetalLB-legacy", "Kube-VIP", "")
    if kind == "Kube-VIP":
        image = f"ghcr.io/kube-vip/kube-vip:{variables.word('kube_vip_release')}"
        return {"speaker": "kube-vip", "kubeVip": {"image": image}}
    if not kind:
        return None
    version = _bare(variables, "metallb_release")
    if kind == "MetalLB-legacy" and (release_of(version) or (0, 0)) >= (0, 13):
        variables.leave(
            f"MetalLB-legacy ends at 0.12.1, which replaces {version}", "metallb_release", even_default=True
        )
        version = "0.12.1"
    return {"speaker": "metallb", "metallb": {"version": version}}


def _autoscaler(variables: Variables, version: str | None, metro: str | None) -> dict[str, Any]:
    facility, release = variables.word("cluster_autoscaler_facility"), variables.word("cluster_autoscaler_version")
    if facility and metro_of(facility) != (metro or "").lower():
        why = f"{facility} is not in the metro {metro}, where Slipway makes all of a cluster's devices"
        variables.leave(why, "cluster_autoscaler_facility", even_default=True)
    if not (fits := release_of(release) == release_of(version)):
        why = f"{release} is not for Kubernetes {version}; Slipway chooses the release that is"
        variables.leave(why, "cluster_autoscaler_version", even_default=True)
    return {
        "image": f"registry.k8s.io/autoscaling/cluster-autoscaler:{release}" if fits else None,
        "expander": ["price"],
        "scaleDownUnneededTime": "1m",
        "scaleDownDelayAfterAdd": "1m",
        "extraArgs": {"scale-down-unready-time": "1m"},
    }


MODULE = Module(
    "the Metal module",
    {
        "BGP_Password": "",
        "auth_token": None,
        "calico_version": "v3.28.1",
        "calicoctl_version": "v3.28.1",
        "ccm_release": "v3.8.1",
        "cilium_cli_version": "v0.16.15",
        "cilium_version": "v1.16.0",
        "cluster_autoscaler": "disabled",
        "cluster_autoscaler_facility": "dc13",
        "cluster_autoscaler_version": "v1.27.1",
        "cni": "Cilium",
        "controller_plan": "c3.medium.x86",
        "hostname": "controller",
        "kube_vip_release": "v0.8.0",
        "kubernetes_cluster_cidr": "172.16.0.0/12",
        "kubernetes_dns_domain": "cluster.local",
        "kubernetes_dns_ip": "192.168.0.10",
        "kubernetes_port": 6443,
        "kubernetes_service_cidr": "192.168.0.0/16",
        "kubernetes_version": "1.30.3",
        "metallb_release": "v0.14.8",
        "metro": "dc",
        "organization_id": None,
        "project_name": "k8s-bgp",
        "rook_ceph_version": "v1.14.9",
        "service_loadbalancer": "MetalLB",
        "storage": "rook-ceph",
        "worker_count": 2,
        "worker_plan": "c3.medium.x86",
    },
    _convert,
)
