"""What a k0sctl.yaml becomes."""

import json
import re

import pytest
from pydantic import SecretStr

from slipway.settings.core.stackfile import StackFile
from slipway.settings.helm.files import read_documents
from tests.support.project import ROOT


def manifest(config=None, **host):
    hosts = [{"role": "single", "ssh": {"address": "192.0.2.1"}} | host]
    spec = {"hosts": hosts, "k0s": {"version": "1.34.3+k0s.1", "config": {"spec": config or {}}}}
    return json.dumps({"apiVersion": "k0sctl.k0sproject.io/v1beta1", "kind": "Cluster", "spec": spec})


def with_chart(name, values, **config):
    chart = {"name": name, "chartname": f"r/{name}", "version": "1.20.0", "namespace": "own", "values": values}
    helm = {"repositories": [{"name": "r", "url": "https://charts.example.net"}], "charts": [chart]}
    return {"k0sctl.yaml": manifest({"extensions": {"helm": helm}} | config)}


def test_the_example(imported):
    result = imported(ROOT / "examples/import/k0sctl.yaml")
    assert result.errors == []
    cluster, charts = result["cluster"], result["charts"]
    assert result["nodes"] == {
        "cp-1": {
            "role": "control-plane",
            "address": "192.0.2.11",
            "ssh": {"bastion": {"address": "jump.example.net", "user": "root"}},
            "schedulable": True,
        },
        "web-1": {
            "role": "worker",
            "address": "web-1.example.net",
            "privateAddress": "192.0.2.21",
            "ssh": {"port": 2222},
            "labels": {"rack": "a", "disk": "ssd"},
            "taints": ["dedicated=web:NoSchedule"],
            "kubelet": {"config": {"maxPods": 200}, "extraArgs": {"v": "4"}},
            "files": {"/etc/motd": {"content": "Welcome\n", "mode": "0644"}},
            "preJoinScript": "set -e\nsh -c 'modprobe nfs'\n",
            "hooks": {"afterUncordon": "set -e\nsh -c 'systemctl restart my-agent'\n"},
        },
    }
    assert result["ssh"] == {"user": "ops", "privateKeyFile": "~/.ssh/prod"}
    assert (cluster["version"], cluster["endpoint"], cluster["serviceCidr"]) == (
        "1.34.3",
        "api.example.net",
        "10.96.0.0/12",
    )
    assert cluster["apiServer"]["extraArgs"] == {"event-ttl": "2h", "feature-gates": "InPlacePodVerticalScaling=true"}
    assert cluster["kubeadmPatches"] == {"kubeProxyConfiguration": {"mode": "ipvs", "ipvs": {"strictARP": True}}}
    assert cluster["proxy"] == {"https": "http://proxy.example.net:3128", "noProxy": [".example.net"]}
    assert result["calico"] == {"encapsulation": "VXLANCrossSubnet"}
    assert (charts["database"]["chart"], charts["database"]["repository"]) == ("postgres", "https://charts.example.net")
    assert charts["database"]["values"]["replicas"] == 2
    assert (charts["shop"]["chart"], charts["shop"]["dependsOn"]) == ("oci://registry.example.net/shop", ["database"])
    assert "cloud controller" in result.why("spec.hosts[1].installFlags.kubelet-extra-args.cloud-provider")
    assert "no Konnectivity" in result.why("spec.k0s.config.spec.konnectivity")
    assert result.imported.verdict.startswith("The cluster must be rebuilt, since k0s does not use kubeadm.")


def test_a_chart_of_cilium_becomes_the_pod_network(imported):
    result = imported(with_chart("cilium", "", network={"provider": "custom", "kubeProxy": {"disabled": True}}))
    assert result.errors == []
    assert (result["cilium"]["kubeProxy"], result["cilium"]["namespace"]) == ({"replace": True}, "own")
    assert not {"network", "kubeProxy"} & result["cluster"].keys()


def test_dual_stack_a_virtual_ip_and_a_network_of_ones_own(imported):
    network = {
        "provider": "custom",
        "kubeProxy": {"disabled": True},
        "dualStack": {"enabled": True, "IPv6podCIDR": "fd00:1::/88", "IPv6serviceCIDR": "fd00:2::/112"},
        "controlPlaneLoadBalancing": {
            "enabled": True,
            "keepalived": {"vrrpInstances": [{"virtualIPs": ["192.0.2.9/24"]}]},
        },
    }
    config = {"network": network, "controllerManager": {"extraArgs": {"node-cidr-mask-size-ipv6": "96"}}}
    result = imported({"k0sctl.yaml": manifest(config, installFlags=["--disable-components=metrics-server"])})
    assert result.errors == []
    assert result["charts"] is None
    assert result["cluster"] == {
        "version": "1.34.3",
        "virtualIp": "192.0.2.9",
        "podCidr": ["10.244.0.0/16", "fd00:1::/88"],
        "serviceCidr": ["10.96.0.0/12", "fd00:2::/112"],
        "nodeCidrMaskSizeIpv6": 96,
        "network": "none",
        "kubeProxy": False,
    }


def test_node_local_load_balancing_becomes_the_local_proxy(imported):
    result = imported({"k0sctl.yaml": manifest({"network": {"nodeLocalLoadBalancing": {"enabled": True}}})})
    assert (result.errors, result["cluster"]["localProxy"]) == ([], True)


def test_chart_values_arrive_as_helm_reads_them(imported):
    values = "a: yes\nb: '010'\nc: 2024-01-31\nd: 0.5\ne: null\nf: [1, {g: ''}]\n'on': {}\n"
    values += 'h: "x\\n # y\\n\\n"\ni: 1e3\n1: x\n'
    result = imported(with_chart("app", values))
    assert result.errors == []
    assert StackFile.load(result.file).read().settings.charts["app"].values == read_documents("values", values, None)[0]


def test_what_pulumi_would_change_is_announced(imported):
    assert imported(with_chart("app", "id: 1234567890123456789\n")).errors
    assert "argument list too long" in imported(with_chart("app", f"long: {'x' * 140_000}")).report


def test_secrets_among_values_are_found_and_references_to_them_are_not(imported):
    values = """
        adminPassword: 123456
        env: [{name: API_TOKEN, value: planted}, {name: MODE, value: plain}]
        credentials: {cloud: planted, secretName: plain}
        url: postgres://me:planted@db/x
        config: "smtp_password = planted"
        existingSecret: plain
        imagePullSecrets: [{name: plain}]
        tolerations: [{key: plain}]
        maxTokens: 5
    """
    result = imported(with_chart("app", values))
    text = result.file.read_text() + result.report
    assert "planted" not in text
    assert "123456" not in text
    assert result.file.read_text().count(": plain") == 5
    assert result["charts"]["app"]["values"]["maxTokens"] == 5


def test_variables_are_filled_in_as_k0sctl_does(imported, monkeypatch):
    monkeypatch.setenv("HOST", "192.0.2.7")
    monkeypatch.setenv("DB_PASSWORD", "planted")
    for name in ("UNSET", "LOGIN"):
        monkeypatch.delenv(name, raising=False)
    files = with_chart("app", "a: $$HOME\nb: x${DB_PASSWORD}\nc: x$UNSET\nd: ${HOST:+set}")
    text = files["k0sctl.yaml"].replace('"192.0.2.1"', '"${HOST}", "user": "${LOGIN:-ops}"')
    result = imported({"k0sctl.yaml": text})
    assert (result["nodes"]["cp-1"]["address"], result["ssh"]["user"]) == ("192.0.2.7", "ops")
    values = result.imported.sections["charts"]["app"]["values"]
    assert values == {"a": "$HOME", "b": SecretStr("xplanted"), "c": "x", "d": "set"}
    assert "The variable after a $ in line 1 is not set" in result.report


def test_further_documents_files_and_hooks(imported):
    secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {name: planted}\n"
    config = "apiVersion: k0s.k0sproject.io/v1beta1\nkind: ClusterConfig\nspec: {network: {podCIDR: 10.9.0.0/16}}\n"
    files = [
        {"src": "conf/*.conf", "dstDir": "/etc/app", "perm": "0600", "user": "app"},
        {"src": "objects.yaml", "dstDir": "/var/lib/k0s/manifests/own/"},
        {"src": "https://example.net/x", "dstDir": "/opt"},
        {"src": "absent", "dstDir": "/opt"},
        {"data": "x", "dst": "/etc/k0s/containerd.d/x.toml"},
    ]
    hooks = {"apply": {"after": ["rm -f /var/lib/kubelet", "ln -s /var/lib/k0s/kubelet /var/lib/kubelet"]}}
    result = imported(
        {
            "in/k0sctl.yaml": "\n---\n".join([manifest(files=files, hooks=hooks), config, secret]),
            "in/conf/a.conf": "a",
            "in/objects.yaml": "apiVersion: v1\nkind: Namespace\nmetadata: {name: own}\n",
        }
    )
    assert result.errors == []
    assert result["cluster"]["podCidr"] == "10.9.0.0/16"
    assert result["cluster"]["files"] == {
        "/etc/app/a.conf": {"file": "in/conf/a.conf", "mode": "0600", "owner": "app", "secret": True}
    }
    assert result["manifests"]["own"] == {"files": ["in/objects.yaml"]}
    assert result.imported.sections["manifests"]["k0sctl"]["inline"][0]["stringData"] == {"name": SecretStr("planted")}
    assert all(result.why(f"spec.hosts[0].files[{index}]") for index in (2, 3, 4))
    assert "names k0s" in result.why("spec.hosts[0].hooks.apply.after[0]")
    assert "postJoinScript" not in result.file.read_text()


@pytest.mark.parametrize(
    "values",
    [
        "adminPassword: pa$planted",
        "slack: {api_url: 'https://hooks.slack.com/services/T/B/planted'}",
        "env: {SECRET_KEY_BASE: planted, DB_PASSWORD_ROOT: planted, passwordHash: planted}",
        "script: pro attach $SUBSCRIPTION",
        "script: curl -u me:planted https://example.net",
        "script: tailscale up --auth-key planted",
        "tls: {tls.key: planted, ca: {key: planted}}",
        "repo: https://ghp_planted@example.net/a.git",
        "headers: {Authorization: planted}",
        "auths: {example.net: {auth: planted}}",
        "storage: AccountName=a;AccountKey=planted",
        "args: [--password, planted]",
        "token: 987654",
    ],
)
def test_secrets_in_the_forms_that_charts_take_them(imported, monkeypatch, values):
    monkeypatch.setenv("SUBSCRIPTION", "planted")
    result = imported(with_chart("app", values))
    assert result.errors == []
    assert not re.search("planted|987654", result.file.read_text() + result.report)


def test_keys_of_labels_and_names_of_secrets_stay_readable(imported):
    values = {"tolerations": [{"key": "a", "operator": "Exists"}], "secretName": "b", "tokenFile": "/c"}
    assert imported(with_chart("app", json.dumps(values)))["charts"]["app"]["values"] == values


def test_nodes_that_are_too_many_for_pulumi_get_a_file_of_their_own(imported):
    document = json.loads(manifest())
    hook = {"apply": {"before": [f"echo {'x' * 5000}"]}}
    workers = [{"role": "worker", "ssh": {"address": f"192.0.2.{n}"}, "hooks": hook} for n in range(2, 32)]
    document["spec"]["hosts"] += workers
    result = imported({"k0sctl.yaml": json.dumps(document)})
    assert result["nodes"] == "nodes.new.yaml"
    assert "The nodes are in nodes.new.yaml" in result.report
    assert result.errors == []
    assert StackFile.load(result.file).sections["nodes"] == result.imported.sections["nodes"]
