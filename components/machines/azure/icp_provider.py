"""Configures the in-tree Azure cloud provider of ICP's Kubernetes."""

from typing import Any

import pulumi

from slipway.components.machines.azure.network import AzureNetwork
from slipway.components.machines.azure.site import AzureSite
from slipway.components.values import as_input

_RBAC = "rbac.authorization.k8s.io"


def config(
    site: AzureSite,
    network: AzureNetwork,
    *,
    route_table: pulumi.Input[str],
    identity: pulumi.Input[str],
    security_group: pulumi.Input[str],
    availability_set: pulumi.Input[str],
) -> dict[str, Any]:
    """Keys of `config.yaml`. `identity` is the client id of the masters' identity."""
    assert network.pods
    common = {
        "cloud": "AzurePublicCloud",
        "useInstanceMetadata": True,
        "tenantId": site.tenant_id,
        "subscriptionId": site.subscription_id,
        "resourceGroup": site.group_name,
        "useManagedIdentityExtension": True,
    }
    login: dict[str, Any] = {"userAssignedIdentityID": identity}
    if principal := site.settings.service_principal:
        login = {
            "aadClientId": principal.client_id,
            "aadClientSecret": as_input(principal.client_secret),
            "useManagedIdentityExtension": False,
        }
    controller = {
        "location": site.settings.location,
        "subnetName": network.pods.name,
        "vnetName": network.name,
        "vnetResourceGroup": network.group_name,
        "routeTableName": route_table,
        "routeTableResourceGroup": network.route_table_group if site.settings.network.route_table else "",
        "cloudProviderBackoff": False,
        "loadBalancerSku": "Standard",
        "primaryAvailabilitySetName": availability_set,
        "securityGroupName": security_group,
        "excludeMasterFromStandardLB": True,
    }
    return {
        "cloud_provider": "azure",
        "kubelet_nodename": "nodename",
        "kubelet_extra_args": ["--enable-controller-attach-detach=true"],
        "kube_controller_manager_extra_args": [
            "--allocate-node-cidrs=true",
            "--feature-gates=ServiceNodeExclusion=true",
        ],
        # Azure drops IP in IP. It routes the pods itself, and Calico only enforces policies.
        "calico_ip_autodetection_method": "first-found",
        "calico_ipip_enabled": False,
        "calico_networking_backend": "none",
        "calico_ipam_type": "host-local",
        "calico_ipam_subnet": "usePodCidr",
        "azure": {"cloud_provider_conf": common, "cloud_provider_controller_conf": common | login | controller},
    }


def storage_classes() -> list[dict[str, Any]]:
    def storage_class(name: str, parameters: dict[str, str], *, is_default: bool) -> dict[str, Any]:
        annotations = {"storageclass.kubernetes.io/is-default-class": str(is_default).lower()}
        return {
            "apiVersion": "storage.k8s.io/v1",
            "kind": "StorageClass",
            "metadata": {"name": name, "annotations": annotations},
            "provisioner": f"kubernetes.io/{name}",
            "parameters": parameters,
        }

    # The controller keeps each share's key in a Secret, which the default RBAC rules do not allow.
    binder = {"apiVersion": f"{_RBAC}/v1", "metadata": {"name": "slipway:azure-file"}}
    return [
        storage_class("azure-disk", {"kind": "Managed", "storageaccounttype": "Standard_LRS"}, is_default=True),
        storage_class("azure-file", {"skuName": "Standard_LRS"}, is_default=False),
        {
            **binder,
            "kind": "ClusterRole",
            "rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "create"]}],
        },
        {
            **binder,
            "kind": "ClusterRoleBinding",
            "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "slipway:azure-file"},
            "subjects": [{"kind": "ServiceAccount", "name": "persistent-volume-binder", "namespace": "kube-system"}],
        },
    ]
