"""What a Kubespray inventory becomes. tests/differential/test_inventories.py covers how it is read."""

import pytest

from slipway.errors import SlipwayError
from tests.support.project import ROOT

ONE = "[kube_control_plane]\ncp ansible_host=192.0.2.1\n[kube_node]\ncp\nweb ansible_host=192.0.2.2\n"


@pytest.fixture
def with_variables(imported):
    return lambda text, inventory=ONE: imported(
        {"hosts.ini": inventory, "group_vars/all.yml": f"kube_version: v1.34.3\n{text}"}
    )


def test_the_example(imported):
    result = imported(ROOT / "examples/import/kubespray")
    assert result.errors == []
    cluster, nodes = result["cluster"], result["nodes"]
    assert list(nodes) == ["cp-1", "cp-2", "cp-3", "web-01.example.net", "web-02.example.net", "gpu-1"]
    assert (nodes["cp-3"]["address"], nodes["cp-3"]["privateAddress"]) == ("198.51.100.13", "192.0.2.13")
    assert nodes["gpu-1"] == {
        "role": "worker",
        "address": "192.0.2.31",
        "ssh": {"port": 2222},
        "labels": {"accelerator": "a100"},
        "taints": ["nvidia.com/gpu=present:NoSchedule"],
        "kubelet": {"config": {"maxPods": 30, "systemReserved": {"memory": "2Gi"}}, "extraArgs": {"v": "4"}},
        "sysctls": {"vm.max_map_count": "262144"},
        "containerd": {
            "runtimes": {"nvidia": {"type": "io.containerd.runc.v2", "binary": "/usr/bin/nvidia-container-runtime"}}
        },
    }
    assert (result["ssh"]["user"], result["ssh"]["bastion"]) == ("ops", {"address": "jump.example.net", "user": "jump"})
    assert (cluster["endpoint"], cluster["dnsDomain"], cluster["podCidr"]) == (
        "api.example.net:8443",
        "prod.example",
        "10.233.64.0/18",
    )
    assert cluster["apiServer"]["extraArgs"] == {
        "max-requests-inflight": "800",
        "feature-gates": "InPlacePodVerticalScaling=true",
    }
    assert cluster["kubeadmPatches"]["kubeProxyConfiguration"]["ipvs"] == {"strictARP": True}
    assert (cluster["oidc"]["usernamePrefix"], cluster["oidc"]["groupsPrefix"]) == ("https://login.example.net#", "")
    assert cluster["audit"] == {"maxAge": "14d"}
    assert cluster["mirrors"] == {"registries": {"docker.io": "https://mirror.example.net"}}
    assert result["calico"] == {"encapsulation": "VXLANCrossSubnet"}
    assert result["loadBalancer"]["pools"] == {"primary": {"addresses": ["192.0.2.200-192.0.2.209"]}}
    assert list(result["charts"]) == ["cert-manager"]
    assert (cluster["metricsServer"], cluster["dns"]) == (True, {"nodeCache": True})
    assert cluster["kubelet"]["config"]["clusterDNS"] == ["169.254.20.10"]  # because of IPVS
    assert result.imported.verdict.startswith("The cluster can be adopted in place.")
    assert "slipway import --from-cluster ops@192.0.2.11 --bastion jump@jump.example.net " in result.report


def test_an_old_inventory_with_several_control_planes_is_written_with_its_errors_flagged(imported):
    result = imported(
        {
            "hosts.yml": """
                all:
                  children:
                    kube-master: {hosts: {"m[1:3]": }}
                    kube-node: {hosts: {m1: }}
                    etcd: {hosts: {store: }}
                    k8s-cluster: {children: {kube-master: , kube-node: }}
                """,
            "group_vars/k8s-cluster.yml": "kube_version: v1.22.8\nkube_network_plugin: flannel",
        }
    )
    assert [each.partition(":")[0] for each in result.errors] == ["cluster.version"]
    assert result["cluster"]["localProxy"] is True
    assert (
        "# FIX cluster.version: Kubernetes 1.22.8 is not supported; choose from 1.33 to 1.37\n"
        '    version: "1.22.8"  # kube_version\n' in result.file.read_text()
    )
    assert [node.get("schedulable") for node in result["nodes"].values()] == [True, None, None]
    assert result.why("the host store") == "Slipway runs etcd on the control planes"
    assert result["calico"] == {}
    assert "does not install flannel" in result.report
    assert "# The cluster must be rebuilt, since its etcd runs outside kubeadm" in result.file.read_text()


def test_the_verdict_names_each_step_before_an_adoption(imported):
    variables = "kube_version: 1.30.1\netcd_deployment_type: kubeadm\ncontainer_manager: crio\netcd_data_dir: /data"
    verdict = imported({"hosts": "[kube_control_plane]\nm[1:3]", "group_vars/all": variables}).imported.verdict
    assert verdict.splitlines()[0] == (
        "The cluster can be adopted in place, after you bring it to Kubernetes 1.33 to 1.37 with Kubespray, and "
        "move its nodes to containerd, and move or link etcd's data to /var/lib/etcd, and give its "
        "control planes one shared address, since Slipway takes over no other tool's local proxy."
    )


def test_no_template_script_or_plugin_runs(imported, tmp_path):
    touch = f"import pathlib; pathlib.Path({str(tmp_path / 'ran')!r}).touch()"
    files = {
        "hosts.ini": ONE,
        "ansible.cfg": "[defaults]\nvars_plugins = ./vars_plugins\n",
        "vars_plugins/mine.py": touch,
        "dynamic": f"#!/usr/bin/env python3\n{touch}\n# [kube_control_plane]\n",
        "group_vars/all.yml": f"""
            kube_version: 1.34.3
            kube_pods_subnet: "{{{{ lookup('pipe', 'touch {tmp_path}/ran') }}}}"
            cluster_name: "{{{{ cluster_name }}}}"
            node_labels: {{name: "n-{{{{ inventory_hostname }}}}", zone: "{{% if 1 %}}a{{% endif %}}"}}
            node_taints: ["a=b:NoSchedule", "{{{{ undefined }}}}"]
            kube_kubeadm_apiserver_extra_args: {{oidc-client-id: !unsafe "{{{{ kube_version }}}}"}}
            """,
    }
    imported(files)
    (tmp_path / "dynamic").chmod(0o755)
    result = imported(tmp_path)
    for name in ("kube_pods_subnet", "cluster_name", "node_labels.zone", "node_taints[1]"):
        assert result.why(name) == "a template, which the import does not run"
        assert f"{name} is a template" in result.report
    assert (result["nodes"]["web"]["labels"], result["nodes"]["web"]["taints"]) == (
        {"name": "n-web"},
        ["a=b:NoSchedule"],
    )
    assert result["cluster"]["apiServer"]["extraArgs"] == {"oidc-client-id": "{{ kube_version }}"}
    with pytest.raises(SlipwayError, match="is a program or a dynamic inventory"):
        imported("dynamic")
    assert not (tmp_path / "ran").exists()


def test_what_ansible_vault_has_encrypted_is_reported_and_a_password_gets_a_placeholder(imported):
    result = imported(
        {
            "hosts.ini": ONE,
            "group_vars/all/a.yml": "ansible_become_pass: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  6162\n",
            "group_vars/all/vault.yml": "$ANSIBLE_VAULT;1.1;AES256\n6162\n",
            "group_vars/unused.yml": "a: 1",
        }
    )
    assert result.why("group_vars/all/vault.yml") == result.why("ansible_become_pass") == "encrypted with Ansible Vault"
    assert result.why("group_vars/unused.yml") == "Ansible reads this file for none of the nodes"
    assert "--path slipway:ssh.sudoPassword" in result.report
    assert "name no version" in result.report


def test_a_cluster_wide_variable_that_differs_on_a_worker_is_listed(with_variables):
    result = with_variables("kube_proxy_mode: nftables", ONE + "other kube_proxy_mode=ipvs\n")
    assert result["cluster"]["kubeadmPatches"]["kubeProxyConfiguration"] == {"mode": "nftables"}
    assert "one value for the whole cluster" in result.why("kube_proxy_mode of other")


def test_cilium_kube_vip_dual_stack_bgp_and_a_proxy_jump(with_variables):
    result = with_variables(
        "kube_network_plugin: cilium\ncilium_kube_proxy_replacement: true\nkube_proxy_mode: ipvs\n"
        "cilium_encryption_enabled: true\ncilium_encryption_type: wireguard\ncilium_enable_hubble: true\n"
        "kube_vip_enabled: true\nkube_vip_controlplane_enabled: true\nkube_vip_address: 192.0.2.9\nipv6_stack: true\n"
        "ansible_ssh_common_args: -o ProxyJump=me@jump:2200 -o StrictHostKeyChecking=no\n"
        "kubelet_config_extra_args: {clusterDNS: [169.254.25.10], maxPods: 50}\n"
        "kubelet_rotate_server_certificates: true\n"
        "http_proxy: http://proxy:3128\nadditional_no_proxy: a.example,b.example\n"
        "kubernetes_audit: true\naudit_policy_custom_rules: '- level: Metadata'\nmetallb_enabled: true\n"
        "metallb_config: {address_pools: {a: {ip_range: [203.0.113.0/28]}}, layer3: {metallb_peers: "
        "{tor: {peer_address: 192.0.2.254, peer_asn: 64512, my_asn: 64513}}}}"
    )
    cluster = result["cluster"]
    assert result.errors == []
    assert (result["cilium"]["kubeProxy"], result["cilium"]["encryption"]) == ({"replace": True}, "wireguard")
    assert result.why("kube_proxy_mode") == "the cluster has no kube-proxy"
    assert (cluster["virtualIp"], len(cluster["podCidr"]), cluster["nodeCidrMaskSizeIpv6"]) == ("192.0.2.9", 2, 120)
    assert cluster["kubelet"]["config"] == {"maxPods": 50}
    assert cluster["proxy"] == {"http": "http://proxy:3128", "noProxy": ["a.example", "b.example"]}
    assert cluster["audit"] == {"policy": {"rules": [{"level": "Metadata"}]}}
    assert result["ssh"]["bastion"] == {"user": "me", "address": "jump", "port": "2200"}
    assert result.why("ansible_ssh_common_args.others")
    assert result["bgp"] == {"asn": 64513, "peers": {"tor": {"address": "192.0.2.254", "asn": 64512}}}
    assert "signed and renewed by default" in result.why("kubelet_rotate_server_certificates")


@pytest.mark.parametrize(
    ("inventory", "message"),
    [
        ("[kube_control_plane]\na password='planted", "Line 2 of hosts has an open quote"),
        ("[kube_control_plane]\na planted", "Line 2 of hosts must give each variable as name=value"),
        ("[kube_control_plane]\na[1:99999999]", "more than 10000 hosts"),
        ("[kube_control_plane]\na[01:3]", "ends do not match"),
        ("[kube_control_plane]\na[1-3]", "wrong range"),
        ("[kube_control_plane]\n[a:children]\nb", "names a group that has no section"),
        ("[kube_control_plane]\n[a:children]\nb\n[b:children]\na", "children of each other"),
        ("[kube_control_plane]\n[kube_node]\na", "No host of hosts is in the group kube_control_plane"),
        ("kube_control_plane:\n  hosts: [a]", "must have a map in `hosts`"),
        ("kube_control_plane:\n  vars: {a: {{ planted }}}", "not valid YAML at line 2: look for an unquoted"),
    ],
)
def test_a_damaged_inventory_is_refused_without_quoting_it(imported, inventory, message):
    with pytest.raises(SlipwayError, match=message) as refusal:
        imported({"hosts": inventory})
    assert "planted" not in str(refusal.value)


def test_references_cannot_multiply_without_end(with_variables):
    lines = [f"v{index}: x" + f"{{{{ v{index + 1} }}}}" * 10 for index in range(12)]
    result = with_variables("\n".join([*lines, "v12: x", 'cluster_name: "{{ v0 }}"']))
    assert "template" in result.why("cluster_name")


@pytest.mark.parametrize(("ending", "encoding"), [("\r\n", "utf-8-sig"), ("\r", "utf-8"), ("\r\n", "utf-16")])
def test_line_ends_and_encodings_make_no_difference(imported, tmp_path, ending, encoding):
    (tmp_path / "saved.ini").write_bytes(f"# hosts\n{ONE}".replace("\n", ending).encode(encoding))
    assert imported("saved.ini")["nodes"] == imported({"clean.ini": ONE})["nodes"]
