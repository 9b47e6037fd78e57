"""What is written for kubeadm and for the daemons of a host."""

import json
import tomllib

import pytest

from slipway import rendering
from slipway.host import files as host_files
from slipway.host.facts import Interface
from slipway.host.files import containerd as containerd_files
from slipway.host.files import kubeadm_config
from slipway.settings.cluster import Cluster, patches
from slipway.settings.core.base import dotted
from tests.provider.cases import node_spec


def configuration(**settings):
    return kubeadm_config.Configuration(
        Cluster.model_validate({"version": "1.34.3", **settings}), "api:6443", None, "n", "192.0.2.1"
    )


def test_users_flags_and_patches_merge_with_ours():
    volume = {"name": "audit", "hostPath": "/a", "mountPath": "/a"}
    patch = {
        "apiServer": {"extraArgs": [{"name": "b", "value": "2"}], "extraVolumes": [volume], "certSANs": ["x.test"]}
    }
    config = configuration(
        apiServer={"extraArgs": {"a": "$(x): {{ y }}"}}, kubeadmPatches={"clusterConfiguration": patch}
    )
    server = json.loads(kubeadm_config.as_file(config.cluster()))["apiServer"]
    assert {flag["name"]: flag["value"] for flag in server["extraArgs"]} == {
        "a": "$(x): {{ y }}",
        "b": "2",
        "encryption-provider-config": "/etc/kubernetes/encryption/config.json",
        "shutdown-send-retry-after": "true",
    }
    assert [each["name"] for each in server["extraVolumes"]] == ["encryption", "audit"]
    assert server["certSANs"] == ["127.0.0.1", "localhost", "x.test"]


def test_users_may_turn_the_prompt_shutdown_off_in_either_way():
    flag = {"name": "shutdown-send-retry-after", "value": "false"}
    for settings in (
        {"apiServer": {"extraArgs": {flag["name"]: flag["value"]}}},
        {"kubeadmPatches": {"clusterConfiguration": {"apiServer": {"extraArgs": [flag]}}}},
    ):
        flags = configuration(**settings).cluster()["apiServer"]["extraArgs"]
        assert [each for each in flags if each["name"] == flag["name"]] == [flag]


def test_validation_knows_every_value_that_we_write():
    """Otherwise a clash with it would surface in the middle of a run."""
    config = configuration()
    init, cluster, _, proxy = config.init()
    for document in (init, cluster, proxy, config.join("t", control_plane=True), config.upgrade()):
        owned = patches.OWNED[document["kind"][0].lower() + document["kind"][1:]]
        for path, value in patches.paths_in(document):
            if not isinstance(value, list) and (not isinstance(value, dict) or "name" in value) and path[1:]:
                covered = any(dotted(path[:length]) in owned for length in range(1, len(path) + 1))
                assert covered or path == ("nodeRegistration",) or path[-1] in kubeadm_config.PROMPT_SHUTDOWN, path


def test_joins_trust_only_the_clusters_authority():
    config = configuration()
    assert config.join("t", control_plane=False)["discovery"]["file"] == {
        "kubeConfigPath": kubeadm_config.DISCOVERY_FILE
    }
    assert config.discovery("CA", "t")["clusters"][0]["cluster"] == {
        "server": "https://api:6443",
        "certificate-authority-data": "Q0E=",
    }


def test_mirrors_and_proxy_reach_containerd():
    registries = {
        "docker.io": "https://m.test/v2/hub",
        "quay.io": {"url": "https://m.test", "caCert": "-----BEGIN CERTIFICATE-----"},
    }
    settings = configuration(
        mirrors={"registries": registries}, proxy={"http": "http://u:p$w@p.test", "noProxy": "m.test"}
    ).settings
    made = containerd_files.registries(settings).files + containerd_files.daemon(settings, "pause:3").files
    files = {file.path: file for file in made}
    hub, quay = (
        tomllib.loads(files[f"/etc/containerd/certs.d/{name}/hosts.toml"].content)["host"] for name in registries
    )
    assert hub["https://m.test/v2/hub"]["override_path"] is True
    assert quay["https://m.test"]["ca"] in files
    cri = tomllib.loads(files["/etc/containerd/config.toml"].content)["plugins"]["io.containerd.grpc.v1.cri"]
    assert cri["containerd"]["runtimes"]["runc"]["options"]["SystemdCgroup"] is True
    proxy = files["/etc/slipway/proxy.env"]
    assert proxy.mode == "600"
    assert 'HTTPS_PROXY="http://u:p$w@p.test:80"\nNO_PROXY="localhost,127.0.0.1,m.test"\n' in proxy.content


def test_a_kubelet_flag_stays_one_argument_for_systemd():
    config = configuration(kubelet={"extraArgs": {"x": 'a "b" $HOME 50% \\'}})
    (unit,) = host_files.kubelet(config.settings, config.kubelet).files
    assert '  "--x=a \\"b\\" $$HOME 50%% \\\\" \\\n' in unit.content


def test_a_nodes_network_files_name_no_other_node():
    def files(**changes):
        made = host_files.routed_network(
            node_spec(**changes), "10.244.1.0/24", Interface("eth0", 9000), "/etc/bird/bird.conf"
        )
        return {file.path: file.content for bundle in made for file in bundle.files}

    assert files(controlPlanes={"cp": {"login": {"address": "192.0.2.9"}}}) == files()
    assert json.loads(files()["/etc/cni/net.d/10-slipway.conflist"])["plugins"][0]["mtu"] == 9000


def test_a_template_cannot_print_an_unescaped_value():
    with pytest.raises(TypeError, match="without a filter"):
        rendering._environment().from_string("{{ x }}").render(x="a")
    with pytest.raises(ValueError, match="bare word"):
        rendering.render("host/routes.service", program="/a\nExecStart=/b")
