"""What a KubeOne manifest becomes."""

import pytest

from slipway.errors import SlipwayError
from tests.support.project import ROOT

EXAMPLE = ROOT / "examples/import/kubeone"
HEAD = "apiVersion: kubeone.k8c.io/v1beta3\nkind: KubeOneCluster\nversions: {kubernetes: 1.34.3}\n"
HOST_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"


def test_the_example(imported):
    result = imported(EXAMPLE)
    assert result.errors == []
    cluster, nodes = result["cluster"], result["nodes"]
    assert list(nodes) == ["cp-1", "cp-2", "cp-3", "worker-1", "worker-2"]
    assert nodes["cp-2"] == {
        "role": "control-plane",
        "address": "198.51.100.12",
        "privateAddress": "192.0.2.12",
        "ssh": {"port": 22},
    }
    assert nodes["worker-1"] == {
        "role": "worker",
        "address": "192.0.2.31",
        "labels": {"rack": "b"},
        "taints": ["dedicated=db:NoSchedule"],
    }
    assert nodes["worker-2"]["ssh"] == {"bastion": {"address": "198.51.100.11"}}
    assert nodes["worker-2"]["kubelet"] == {
        "config": {"systemReserved": {"cpu": "200m", "memory": "300Mi"}, "maxPods": 90}
    }
    assert (cluster["name"], cluster["endpoint"], cluster["podCidr"]) == ("prod", "192.0.2.10", "10.200.0.0/16")
    assert cluster["apiServer"]["extraArgs"] == {"event-ttl": "2h", "feature-gates": "InPlacePodVerticalScaling=true"}
    assert cluster["oidc"] == {
        "issuerUrl": "https://login.example.net",
        "clientId": "kubernetes",
        "usernameClaim": "email",
        "requiredClaims": {"team": "ops"},
    }
    assert result["cilium"] == {"kubeProxy": {"replace": True}}
    assert result["charts"]["postgres"]["values"]["replicas"] == 3
    assert "machine-controller" in result.why("kubeone_workers")
    assert result.imported.verdict.startswith("The cluster can be adopted in place.")
    assert imported(EXAMPLE / "tf.json", EXAMPLE / "kubeone.yaml").imported.sections == result.imported.sections


def test_a_manifest_without_its_terraform_output_says_how_to_get_it(imported):
    result = imported(EXAMPLE / "kubeone.yaml")
    assert "there is no control plane" in result.errors[0]
    result = imported({"kubeone.yaml": HEAD})
    assert "terraform output -json" in result.report
    with pytest.raises(SlipwayError, match="Name its k0sctl.yaml or KubeOne manifest too"):
        imported(EXAMPLE / "tf.json")
    with pytest.raises(SlipwayError, match="terraform output -json"):
        imported({"kubeone.yaml": HEAD, "empty.json": ""}, "empty.json")


def test_hosts_with_only_private_addresses_canal_and_the_newer_api(imported):
    key = HOST_KEY.split()[1]
    result = imported(
        {
            "in/kubeone.yaml": HEAD
            + f"""
cloudProvider: {{none: {{}}}}
apiEndpoint: {{host: api.example.net, port: 443}}
controlPlane:
  hosts:
    - {{privateAddress: 192.0.2.1, taints: [], sshHostPublicKey: {key}, sshPrivateKeyFile: key}}
    - {{privateAddress: 192.0.2.2, taints: [{{key: node-role.kubernetes.io/master, effect: NoSchedule}}]}}
    - {{privateAddress: 192.0.2.3, operatingSystem: flatcar}}
clusterNetwork: {{ipFamily: IPv4+IPv6, cni: {{canal: {{mtu: 1400}}}}, kubeProxy: {{ipvs: {{strictARP: true}}}}}}
features:
  metricsServer: {{enable: false}}
  alwaysPullImages: {{enable: true}}
  staticAuditLog: {{enable: true, config: {{policyFilePath: policy.yaml, logMaxAge: 7}}}}
containerRuntime: {{containerd: {{registries: {{docker.io: {{mirrors: [a.example.net, b.example.net]}}}}}}}}
addons:
  addons:
    - addon: {{name: unattended-upgrades}}
    - helmRelease: {{chart: app, repoURL: "https://charts.example.net", version: 1.0.0, values: [valuesFile: absent]}}
""",
            "in/policy.yaml": "rules: [{level: Metadata}]",
        }
    )
    cluster, nodes = result["cluster"], result["nodes"]
    assert result.errors == []
    assert [node.get("schedulable") for node in nodes.values()] == [True, False, None]
    assert nodes["cp-1"]["ssh"] == {"privateKeyFile": "in/key", "hostKey": HOST_KEY}
    assert (cluster["endpoint"], cluster["podCidr"]) == ("api.example.net:443", ["10.244.0.0/16", "fd01::/48"])
    assert cluster["audit"] == {"policyFile": "in/policy.yaml", "maxAge": "7d"}
    assert cluster["apiServer"]["extraArgs"] == {"enable-admission-plugins": "NodeRestriction,AlwaysPullImages"}
    assert cluster["mirrors"] == {"registries": {"docker.io": {"url": "https://a.example.net"}}}
    assert result["calico"] == {"encapsulation": "VXLAN", "mtu": 1400}
    assert list(result["charts"]) == ["app"]
    assert "So the chart app lacks those values" in result.report
    assert result.why("addons.addons[0]")
    assert result.imported.verdict.startswith("The cluster must be rebuilt, since Slipway does not run on Flatcar.")


def test_a_value_that_all_nodes_share_does_not_erase_the_clusters_own(imported):
    hosts = "controlPlane: {hosts: [{publicAddress: 192.0.2.1, kubelet: {kubeReserved: {cpu: 1m}}}]}\n"
    result = imported({"kubeone.yaml": HEAD + hosts + "kubeletConfig: {kubeReserved: {memory: 1Gi}}"})
    assert result["cluster"]["kubelet"]["config"] == {"kubeReserved": {"memory": "1Gi"}}
    assert result["nodes"]["cp-1"]["kubelet"]["config"] == {"kubeReserved": {"cpu": "1m"}}
