"""The values that hardening gives the control plane and the kubelet, and the user's settings that win over them."""

import json

import pytest

from slipway.contract import host_inputs
from slipway.host import files as host_files
from slipway.host.files import api_files, kubelet_approver
from slipway.host.files.kubeadm_config import Configuration
from slipway.provider.kubeadm.decide import plan
from slipway.settings.cluster import Cluster
from slipway.settings.hosts import HostSettings, Kubelet
from tests.provider.cases import node_spec

CA = "kubelet-certificate-authority"


def resolved(*nodes, **settings):
    hosts = [HostSettings.model_validate({"kubelet": node}) for node in nodes]
    return host_inputs.shared_settings(Cluster.model_validate({"version": "1.34.3", **settings}), hosts)


def documents(settings, **options):
    config = Configuration(settings, "api.example.test:6443", None, "cp-1", "192.0.2.11", **options)
    return {each["kind"]: each for each in config.init()}


def flags(settings, component="apiServer", **options):
    listed = documents(settings, **options)["ClusterConfiguration"][component]["extraArgs"]
    assert len({each["name"] for each in listed}) == len(listed)
    return {each["name"]: each["value"] for each in listed}


def test_the_defaults_pass_the_automated_controls_that_kubeadm_alone_fails():
    settings = resolved()
    assert flags(settings).items() >= {
        (CA, "/etc/kubernetes/pki/ca.crt"),
        ("profiling", "false"),
        ("audit-log-path", "/var/log/kubernetes/audit/audit.log"),
        ("audit-log-maxage", "30"),
        ("audit-log-maxbackup", "10"),
        ("audit-log-maxsize", "100"),
        ("service-account-extend-token-expiration", "false"),
    }
    assert flags(settings, "controllerManager")["profiling"] == flags(settings, "scheduler")["profiling"] == "false"
    assert documents(settings)["KubeletConfiguration"]["serverTLSBootstrap"] is True
    assert host_files.kubelet(settings, Kubelet()).files[0].mode == "600"
    assert CA not in flags(settings, verifies_kubelets=False)


def test_the_default_audit_policy_is_mounted_and_logs_no_body_but_those_of_roles():
    settings = resolved()
    (file,) = api_files.wanted(settings)
    volumes = documents(settings)["ClusterConfiguration"]["apiServer"]["extraVolumes"]
    assert flags(settings)["audit-policy-file"] == file.path
    assert {api_files.FOLDER, "/var/log/kubernetes/audit"} <= {each["mountPath"] for each in volumes}
    with_bodies = [rule for rule in json.loads(file.content)["rules"] if rule["level"].startswith("Request")]
    assert [rule["resources"] for rule in with_bodies] == [[{"group": "rbac.authorization.k8s.io"}]]


def test_false_gives_the_configuration_and_the_digest_of_a_cluster_that_was_never_hardened():
    earlier, kept = Cluster(version="1.34.3", network="routed"), resolved(hardened=False)
    assert (kept, documents(kept)) == (earlier, documents(earlier))
    assert "profiling" not in flags(kept)
    for role in ("control-plane", "worker"):
        assert plan.applied(earlier, role, None) != plan.applied(resolved(), role, None)
    assert resolved(hardened=True) == resolved()


def test_a_users_flags_win_in_either_form():
    own = {"profiling": "true", CA: "/etc/kubernetes/pki/other.crt", "audit-log-maxage": "7", "audit-log-path": "-"}
    patch = {"apiServer": {"extraArgs": [{"name": name, "value": value} for name, value in own.items()]}}
    for settings in (resolved(apiServer={"extraArgs": own}), resolved(kubeadmPatches={"clusterConfiguration": patch})):
        assert flags(settings, verifies_kubelets=False).items() >= {*own.items(), ("audit-log-maxsize", "100")}
    for component in ("controllerManager", "scheduler"):
        assert flags(resolved(**{component: {"extraArgs": {"profiling": "true"}}}), component)["profiling"] == "true"


def test_a_users_audit_policy_wins_and_gets_no_log_that_it_did_not_ask_for():
    (file,) = api_files.wanted(resolved(audit={"policy": {"rules": [{"level": "None"}]}}))
    assert json.loads(file.content)["rules"] == [{"level": "None"}]
    by_flag = resolved(apiServer={"extraArgs": {"audit-policy-file": "/etc/audit.yaml"}})
    assert [name for name in flags(by_flag) if "audit" in name] == ["audit-policy-file"]
    assert api_files.wanted(by_flag) == []
    volume = {"name": "mine", "hostPath": "/srv/audit", "mountPath": "/var/log/kubernetes/audit/"}
    mounted = resolved(kubeadmPatches={"clusterConfiguration": {"apiServer": {"extraVolumes": [volume]}}})
    volumes = documents(mounted)["ClusterConfiguration"]["apiServer"]["extraVolumes"]
    assert [each for each in volumes if "audit" in each["mountPath"]] == [volume]


@pytest.mark.parametrize(
    "kubelet",
    [
        {"config": {"serverTLSBootstrap": False}},
        {"config": {"tlsCertFile": "/etc/k.crt", "tlsPrivateKeyFile": "/etc/k.key"}},
        {"config": {"featureGates": {"RotateKubeletServerCertificate": False}}},
        {"extraArgs": {"rotate-server-certificates": "false"}},
        {"extraArgs": {"tls-cert-file": "/etc/k.crt", "tls-private-key-file": "/etc/k.key"}},
    ],
    ids=str,
)
def test_a_kubelet_with_another_certificate_keeps_it_and_then_none_is_verified(kubelet):
    everywhere, on_one = resolved({}, kubelet=kubelet), resolved({}, kubelet)
    assert flags(everywhere)[CA] == flags(on_one)[CA] == ""
    assert not documents(everywhere)["KubeletConfiguration"].get("serverTLSBootstrap")
    assert documents(on_one)["KubeletConfiguration"]["serverTLSBootstrap"]
    written = "".join(file.content for file in host_files.kubelet(on_one, Kubelet.model_validate(kubelet)).files)
    assert '"serverTLSBootstrap": false' in written or "--rotate-server-certificates=false" in written


def test_certificates_from_another_signer_are_not_verified_against_the_clusters_ca():
    own = {"cluster-signing-kubelet-serving-cert-file": "/etc/kubernetes/pki/other.crt"}
    assert flags(resolved(controllerManager={"extraArgs": own}))[CA] == ""


def test_the_approver_learns_both_addresses_and_whether_a_cloud_controller_adds_more():
    node = node_spec().model_copy(update={"private_address": "192.0.2.21", "private_address_ipv6": "2001:db8::21"})
    assert kubelet_approver.entry(resolved(), node) == "192.0.2.21 2001:db8::21"
    assert kubelet_approver.entry(resolved(kubelet={"extraArgs": {"cloud-provider": "external"}}), node).endswith(
        "+cloud"
    )
