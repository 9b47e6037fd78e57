import collections
import json
import random

import pytest

from slipway.components.bootkube import manifests
from slipway.settings.bootkube import Bootkube
from tests.support.bootkube import FILES, SECRET_FILES, SECTION, load, secret_data

API_KEYS = {
    *(f"{name}.{part}" for name in ("apiserver", "apiserver-proxy", "etcd-client") for part in ("crt", "key")),
    *(f"{name}-ca.crt" for name in ("aggregator", "service-serving", "root", "kube", "etcd-client", "oidc")),
    *("service-account.pub", "service-account.key", "kubeconfig"),
}


class OwnNames(dict):
    def __missing__(self, name):
        return name


def recipes(**section):
    stages = manifests.stages(Bootkube.model_validate(SECTION | section))
    return {file: recipe for stage in stages for file, recipe in stage.items()}


def rendered(**section):
    """Each text that goes into a Secret is its own name."""
    return {file: recipe.render(OwnNames()) for file, recipe in recipes(**section).items()}


@pytest.mark.parametrize(
    ("dialect", "apps", "crds"), [("current", "apps/v1", "v1"), ("tectonic", "apps/v1beta2", "v1beta1")]
)
def test_each_file_holds_its_object(dialect, apps, crds):
    found = {}
    for file, text in rendered(dialect=dialect).items():
        each = json.loads(text) if file.endswith(".json") else load(text)
        place = "/".join(filter(None, [each["metadata"].get("namespace"), each["metadata"]["name"]]))
        found[file] = f"{each['apiVersion']} {each['kind']} {place}"
    crd, app = f"apiextensions.k8s.io/{crds} CustomResourceDefinition", "tco.coreos.com/v1 AppVersion"
    assert found.keys() == FILES
    assert found == {
        "01-tectonic-namespace.yaml": "v1 Namespace tectonic-system",
        "02-ingress-namespace.yaml": "v1 Namespace openshift-ingress",
        "03-openshift-web-console-namespace.yaml": "v1 Namespace openshift-web-console",
        "app-version-kind.yaml": f"{crd} appversions.tco.coreos.com",
        "node-config-kind.yaml": f"{crd} nodeconfigs.ncg.coreos.com",
        "app-version-tectonic-network.yaml": f"{app} kube-system/tectonic-network",
        "app-version-tnc.yaml": f"{app} tectonic-system/tectonic-node-controller",
        "app-version-mao.yaml": f"{app} tectonic-system/machine-api",
        "tectonic-network-operator.yaml": f"{apps} DaemonSet kube-system/tectonic-network-operator",
        "tectonic-node-controller-operator.yaml": f"{apps} Deployment kube-system/tectonic-node-controller-operator",
        "machine-api-operator.yaml": f"{apps} Deployment kube-system/machine-api-operator",
        "mao-config.yaml": "v1 ConfigMap kube-system/mao-config-v1",
        "kube-apiserver-secret.yaml": "v1 Secret kube-system/kube-apiserver",
        "openshift-apiserver-secret.yaml": "v1 Secret kube-system/openshift-apiserver",
        "kube-controller-manager-secret.yaml": "v1 Secret kube-system/kube-controller-manager",
        "kube-cloud-config.yaml": "v1 Secret kube-system/kube-cloud-cfg",
        "tnc-tls-secret.yaml": "v1 Secret kube-system/tectonic-node-controller-tls",
        "cluster-apiserver-secret.yaml": "v1 Secret default/cluster-apiserver-certs",
        "ign-config.yaml": "v1 Secret default/ignition-worker",
        "pull.json": "v1 Secret kube-system/coreos-pull-secret",
    }


@pytest.mark.parametrize(
    ("dialect", "more"), [("current", set()), ("tectonic", {"aggregator-ca.key", "service-serving-ca.key"})]
)
def test_each_secret_holds_what_its_reader_needs(dialect, more):
    texts = rendered(dialect=dialect)
    api = {key: key for key in API_KEYS | more} | {"etcd-client-ca.crt": "etcd-ca.crt"}
    assert len(api) == (17 if more else 15)
    assert {file: secret_data(texts[file]) for file in SECRET_FILES} == {
        "kube-apiserver-secret.yaml": api,
        "openshift-apiserver-secret.yaml": api | {k: k for k in ("openshift-apiserver.crt", "openshift-apiserver.key")},
        "kube-controller-manager-secret.yaml": {
            **{key: key for key in ("service-account.key", "kube-ca.crt", "kube-ca.key")},
            "root-ca.crt": "api-trust.crt",
        },
        "kube-cloud-config.yaml": {"config": "cloudConfig"},
        "tnc-tls-secret.yaml": {"tls.crt": "tnc.crt", "tls.key": "tnc.key"},
        "cluster-apiserver-secret.yaml": {"tls.crt": "cluster-apiserver.crt", "tls.key": "cluster-apiserver.key"},
        "ign-config.yaml": {"userData": "workerIgnition"},
        "pull.json": {".dockerconfigjson": "pullSecret"},
    }
    types = {file: kind for file in SECRET_FILES if (kind := load(texts[file])["type"]) != "Opaque"}
    assert types == {
        "cluster-apiserver-secret.yaml": "kubernetes.io/tls",
        "pull.json": "kubernetes.io/dockerconfigjson",
    }
    assert load(texts["cluster-apiserver-secret.yaml"])["metadata"]["labels"] == {
        "api": "clusterapi",
        "apiserver": "true",
    }


@pytest.mark.parametrize(("dialect", "role"), [("current", "control-plane"), ("tectonic", "master")])
def test_operators_run_on_control_planes_with_their_image_and_configuration(dialect, role):
    texts = rendered(
        dialect=dialect, images={"tectonicNetworkOperator": "a", "tncOperator": "b", "machineApiOperator": "c"}
    )
    expected = {
        "tectonic-network-operator": "a tectonic-network cluster-config-v1 network-config "
        "/etc/cluster-config/network-config",
        "tectonic-node-controller-operator": "b tectonic-node-controller cluster-config-v1 tnco-config "
        "/etc/cluster-config/tnco-config",
        "machine-api-operator": "c machine-api mao-config-v1 mao-config /etc/mao-config/config",
    }
    for name, facts in expected.items():
        template = load(texts[f"{name}.yaml"])["spec"]["template"]
        pod, version = template["spec"], template["metadata"]["labels"]["tectonic-app-version-name"]
        (container,), source = pod["containers"], pod["volumes"][0]["configMap"]
        (item,), folder = source["items"], container["volumeMounts"][0]["mountPath"]
        assert f"{container['image']} {version} {source['name']} {item['key']} {folder}/{item['path']}" == facts
        assert pod["nodeSelector"] == {f"node-role.kubernetes.io/{role}": ""}
        assert pod["tolerations"][0]["key"] == f"node-role.kubernetes.io/{role}"
        assert pod.get("hostNetwork", False) == (name == "tectonic-network-operator")
        assert container.get("command") == ([f"/{name}"] if name == "machine-api-operator" else None)
        assert container["resources"] == {key: {"cpu": "20m", "memory": "50Mi"} for key in ("requests", "limits")}
        assert (pod["securityContext"]["runAsUser"], pod["imagePullSecrets"]) == (
            65534,
            [{"name": "coreos-pull-secret"}],
        )


def test_the_2018_crds_have_one_version_and_no_schema():
    assert load(rendered(dialect="tectonic")["node-config-kind.yaml"])["spec"] == {
        "group": "ncg.coreos.com",
        "scope": "Namespaced",
        "names": {"kind": "NodeConfig", "plural": "nodeconfigs"},
        "version": "v1beta1",
    }


def test_any_value_stays_one_value():
    pieces = [
        *"\"'\\:#\n\r\t {}[],&*!|>%@`-\0\x1b\x7f\x85\xa0\u2028\u2029\ufeff\uffffé😀",
        "\n---\n",
        ": ",
        "{{ 1 }}",
        "${x}",
    ]
    rng = random.Random(8)
    values = ["", "no", "null", "010", "1e3", *("".join(rng.choices(pieces, k=12)) for _ in range(40))]
    for value in values:
        aws = {"provider": "aws", "clusterId": value, "image": value, "region": value, "availabilityZone": value}
        blocks = {
            "aws": (aws, dict.fromkeys(["clusterID", "image", "region", "availabilityZone"], value)),
            "libvirt": ({"provider": "libvirt", "uri": value}, {"uri": value}),
        }
        for provider, (mao, block) in blocks.items():
            made = recipes(name="no", mao=mao | {"replicas": 3})
            assert load(load(made["mao-config.yaml"].render({}))["data"]["mao-config"]) == {
                "apiVersion": "v1",
                "kind": "machineAPIOperatorConfig",
                "provider": provider,
                provider: {"clusterName": "no", "replicas": 3, **block},
            }
        assert secret_data(made["kube-cloud-config.yaml"].render({"cloudConfig": value})) == {"config": value}

    image = 'a: "b" #\u2028{c}'
    pod = load(rendered(images={"tncOperator": image})["tectonic-node-controller-operator.yaml"])["spec"]["template"]
    assert pod["spec"]["containers"][0]["image"] == image
    config = manifests.kubeconfig(Bootkube.model_validate(SECTION | {"name": "no"}), "admin")
    assert load(config.render(collections.defaultdict(str)))["clusters"][0]["name"] == "no"
