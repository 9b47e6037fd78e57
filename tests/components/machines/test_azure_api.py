"""What a cluster runs for Azure, on a real API server. kwok plays the pods, so none of Azure's programs runs."""

import pytest

from tests.support.apiserver import ApiServer
from tests.support.fakes.autoscaler import status_reports

pytestmark = pytest.mark.slow

PROGRAM = """
import os
from slipway.components import AzureCloudController, ClusterAutoscaler, ClusterHandle
from slipway.components.autoscaler import NodeGroup, NodeGroups
from slipway.settings.azure import FileShares

config, version = os.environ["CONFIG"], os.environ["VERSION"]
cluster = ClusterHandle(kubeconfig=os.environ["CLUSTER"], identity="id", endpoint="10.0.0.4:6443")
shares = FileShares(secret_namespaces=os.environ["SHARES"].split()) if "SHARES" in os.environ else None
controller = AzureCloudController("azure", cluster=cluster, version=version, config=config, file_shares=shares)
groups = {"burst": NodeGroup(id="burst", min=0, max=3, owner=controller)}
cloud = NodeGroups(provider="azure", groups=groups, cloud_config=config)
ClusterAutoscaler("autoscaler", cluster=cluster, version=version, cloud=cloud, after=[controller])
"""
RIGHTS = [
    ("cloud-controller-manager", "patch services --subresource=status", True),
    ("cloud-controller-manager", "update leases --namespace=kube-system", True),
    ("cloud-controller-manager", "get secrets", False),
    ("cloud-node-manager", "patch nodes --subresource=status", True),
    ("cloud-node-manager", "delete nodes", False),
    ("csi-azuredisk-controller", "patch volumeattachments --subresource=status", True),
    ("csi-azuredisk-node", "get secrets/azure-cloud-provider --namespace=kube-system", True),
    ("csi-azuredisk-node", "get secrets/other --namespace=kube-system", False),
    ("csi-azuredisk-node", "watch volumeattachments", True),
    ("csi-azurefile-controller", "create secrets --namespace=azure-file", True),
    ("csi-azurefile-controller", "create secrets --namespace=kube-system", False),
    ("csi-azurefile-node", "get secrets/any --namespace=azure-file", True),
    ("csi-azurefile-node", "get secrets/any --namespace=default", False),
]
LEASES = [
    "cloud-controller-manager",
    *(f"{prefix}{kind}-csi-azure-com" for kind in ("disk", "file") for prefix in ("", "external-resizer-")),
    "external-attacher-leader-disk-csi-azure-com",
]


def test_the_objects_are_accepted_and_placed_and_follow_an_upgrade(project, tmp_path):
    (project.folder / "__main__.py").write_text(PROGRAM)
    with ApiServer(tmp_path / "api", kwok=True) as api:
        api.attach(project)
        project.env |= {"CLUSTER": api.kubectl("config", "view", "--flatten"), "CONFIG": "{}", "VERSION": "1.34.3"}
        api.add_node("cp-1", control_plane=True)
        api.add_node("w-1", "192.0.2.11")
        # Only the node manager lifts this, so its own pod must tolerate it.
        api.kubectl("taint", "nodes", "--all", "node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule")
        project.env["SHARES"] = ""
        for name in LEASES:
            lease = {"metadata": {"name": name, "namespace": "kube-system"}, "spec": {"holderIdentity": "cp-1"}}
            api.apply({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", **lease})
        with status_reports(api, {"burst": (0, 3)}):
            project.up()
        project.assert_settled()

        placed = {}
        for pod in api.get("pods"):
            placed.setdefault(pod["spec"]["serviceAccountName"], set()).add(pod["spec"]["nodeName"])
        leading = ("cloud-controller-manager", "csi-azuredisk-controller", "csi-azurefile-controller")
        everywhere = ("cloud-node-manager", "csi-azuredisk-node", "csi-azurefile-node")
        assert placed.keys() == {*leading, *everywhere, "cluster-autoscaler"}
        assert placed == {name: {"cp-1", "w-1"} if name in everywhere else {"cp-1"} for name in placed}
        for account, action, allowed in RIGHTS:
            who = f"--as=system:serviceaccount:kube-system:{account}"
            assert bool(api.kubectl("auth", "can-i", *action.split(), who, ok=False)) == allowed, (account, action)

        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        api.apply({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec})
        assert api.get("pvc", "data")["spec"]["storageClassName"] == "azure-disk"
        drivers = {each["metadata"]["name"] for each in api.get("csidrivers")}
        assert {each["provisioner"] for each in api.get("storageclasses")} == drivers

        project.env["VERSION"] = "1.35.4"
        assert project.preview().changes == {
            "~ DaemonSet cloud-controller-manager",
            "~ DaemonSet cloud-node-manager",
            "~ Deployment autoscaler",
            "~ NodePool autoscaler-burst",
            "~ Wait autoscaler",
        }

        share = {
            "driver": "file.csi.azure.com",
            "volumeHandle": "a",
            "volumeAttributes": {"secretNamespace": "default"},
        }
        volume = {"accessModes": ["ReadWriteMany"], "capacity": {"storage": "1Gi"}, "csi": share}
        api.apply({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "old"}, "spec": volume})
        del project.env["SHARES"]
        assert "Set azure.fileShares to {secretNamespaces: [default]}" in project.up(ok=False)
        assert len(api.get("csidrivers")) == 2
