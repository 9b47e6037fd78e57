"""The variables of the template `icp-ee-as`, with their defaults."""

from typing import Any


def _role(name: str, nodes: int, size: str, **more: str) -> dict[str, Any]:
    return {
        "name": name,
        "nodes": nodes,
        "vm_size": size,
        "os_disk_type": "Standard_LRS",
        "docker_disk_size": 100,
        "docker_disk_type": "Standard_LRS",
        "enable_accelerated_networking": False,
        **more,
    }


_SSD = "StandardSSD_LRS"
ROLES = {
    "boot": _role("bootnode", 1, "Standard_A2_v2", os_disk_size="100", docker_disk_type=_SSD),
    "master": _role(
        "master",
        3,
        "Standard_D16s_v3",
        os_disk_size="100",
        docker_disk_type=_SSD,
        etcd_data_size="10",
        etcd_data_type=_SSD,
        etcd_wal_size="10",
        etcd_wal_type=_SSD,
        enable_accelerated_networking="true",
    ),
    "proxy": _role("proxy", 2, "Standard_A2_v2"),
    "management": _role("mgmt", 0, "Standard_A8_v2"),
    "worker": _role("worker", 4, "Standard_A4_v2"),
}
DEFAULTS: dict[str, Any] = {
    **ROLES,
    "aadClientId": None,
    "aadClientSecret": None,
    "admin_username": "vmadmin",
    "cluster_ip_range": "10.1.0.0/24",
    "cluster_name": "myicp",
    "container_subnet_id": "",
    "controlplane_subnet_id": "",
    "controlplane_subnet_name": "",
    "controlplane_subnet_prefix": "",
    "default_tags": {"Owner": "icpuser", "Environment": "icp-test"},
    "disable_password_authentication": True,
    "disabled_management_services": ["istio", "vulnerability-advisor", "storage-glusterfs", "storage-minio"],
    "icp_inception_image": "ibmcom/icp-inception-amd64:3.1.2-ee",
    "icpadmin_password": "",
    "image_location": "",
    "image_location_key": "",
    "instance_name": "icp",
    "location": "West Europe",
    "master_lb_ports": [8443, 8001, 8500, 8600, 4300, 9443],
    "network_cidr": "10.0.128.0/17",
    "os_image": "ubuntu",
    "os_image_map": {
        "rhel_publisher": "RedHat",
        "rhel_offer": "RHEL",
        "rhel_sku": "7-RAW-CI",
        "rhel_version": "latest",
        "ubuntu_publisher": "Canonical",
        "ubuntu_offer": "UbuntuServer",
        "ubuntu_sku": "16.04-LTS",
        "ubuntu_version": "latest",
    },
    "private_registry": "",
    "proxy_lb_ports": [80, 443],
    "registry_password": "",
    "registry_username": "",
    "resource_group": "icp_rg",
    "resource_group_suffix": "random",
    "route_table_name": "icp_route",
    "ssh_public_key": "",
    "storage_account_tier": "Standard",
    "storage_replication_type": "LRS",
    "subnet_name": "icp_subnet",
    "subnet_prefix": "10.0.0.0/24",
    "virtual_network_cidr": "10.0.0.0/16",
    "virtual_network_name": "icp_vnet",
    "vm_subnet_id": "",
    "zones": 3,
}
