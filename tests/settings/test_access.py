import pytest

from slipway.host.files import audit_oidc, kubeadm_config
from slipway.provider.kubeadm.decide import plan
from slipway.settings.cluster import audit_policy
from slipway.settings.core import loader
from slipway.settings.core.stackfile import StackFile

OIDC = {"issuerUrl": "https://login.example.test/", "clientId": "kubernetes"}
NODES = {"cp": {"role": "control-plane", "address": "192.0.2.1", "schedulable": True}}
PEM = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"


def read(**cluster):
    return loader.read({"cluster": {"version": "1.34.3", "network": "routed", **cluster}, "nodes": NODES})


def rule(**keys):
    return {"audit": {"policy": {"rules": [{"level": "None", **keys}]}}}


@pytest.mark.parametrize(
    ("cluster", "issue"),
    [
        ({"oidc": OIDC | {"issuerUrl": "http://login.example.test"}}, "issuerUrl: must be an https:// URL"),
        ({"oidc": OIDC | {"issuerUrl": "https://a.test/.well-known/openid-configuration"}}, "itself, https://a.test"),
        ({"oidc": {"issuerUrl": "https://a.test"}}, "clientId: is missing"),
        ({"oidc": OIDC | {"caCert": "ca.pem"}}, "not a file name"),
        ({"oidc": OIDC | {"usernamePrefix": "-"}}, 'or "" for no prefix'),
        ({"oidc": OIDC | {"groups": {"a": {"role": "edit", "namespaces": []}}}}, "must not be empty"),
        ({"oidc": OIDC | {"groupsPrefix": "", "groups": {"system:masters": "view"}}}, "no token may claim"),
        ({"oidc": OIDC | {"groups": {"oidc:a": "view"}}}, "the name that the issuer uses"),
        ({"oidc": OIDC, "apiServer": {"extraArgs": {"oidc-ca-file": "/etc/ssl/certs/a"}}}, "does not start with both"),
        ({"audit": {}, "apiServer": {"extraArgs": {"audit-log-path": "-"}}}, "`cluster.audit` sets this"),
        ({"audit": True}, "write `audit: {}`"),
        ({"audit": {"maxAge": "36h"}}, "whole days"),
        ({"audit": {"policyFile": "nowhere.yaml"}}, "policyFile: cannot read nowhere.yaml"),
        ({"audit": {"policy": {}}}, "needs a list of `rules`"),
        (rule(level="All"), "rule 1 needs a `level`"),
        (rule(user=["a"]), "unknown key `user`"),
        (rule(verbs="get"), "must be a list"),
        (rule(resources=["pods"]), "must be a map"),
        (rule(resources=[{"resources": "secrets"}]), "`resources` of an entry in the `resources` of rule 1 must be a"),
        (rule(resources=[{"group": "apps/v1"}]), "without a version"),
        (rule(resources=[{"group": "core", "resources": ["secrets"]}]), 'the core group is ""'),
        (rule(resources=[{"resourceNames": ["a"]}]), "needs `resources` beside"),
        (rule(omitManagedFields="true"), "without quotes"),
        (rule(nonResourceURLs=["healthz"]), "must start with /"),
        (rule(nonResourceURLs=["/api/*/pods"]), "only its end may be *"),
        (rule(omitStages=["Start"]), "no stage"),
        (rule(nonResourceURLs=["/a"], namespaces=["b"]), "make it two rules"),
    ],
)
def test_a_fault_is_named(cluster, issue):
    (found,) = read(**cluster).issues
    assert issue in str(found)


def test_a_bare_key_neither_ends_the_log_nor_widens_a_role(tmp_path):
    groups = "{devs: {role: edit, namespaces: }, ops: [{role: edit, namespaces: }]}"
    (tmp_path / "file").write_text(f"config: {{'slipway:cluster': {{audit: , oidc: {{groups: {groups}}}}}}}")
    assert [issue.path[-1] for issue in StackFile.load(tmp_path / "file").issues] == ["audit", *["namespaces"] * 2]


def test_adopting_needs_machines_that_exist():
    issues = loader.read({"cluster": {"adopt": True}, "lab": {}, "nodes": {"cp": {"role": "control-plane"}}}).errors
    assert [issue.path for issue in issues] == [("cluster", "adopt")]


def test_files_as_people_save_them_give_the_same_result(tmp_path):
    (tmp_path / "policy").write_bytes(b"\xef\xbb\xbf---\r\nkind: Policy\r\nrules:\r\n- level: None\r\n")
    saved = read(
        audit={"policyFile": str(tmp_path / "policy")}, oidc=OIDC | {"caCert": "\ufeff" + PEM.replace("\n", "\r\n")}
    )
    clean = read(**rule(), oidc=OIDC | {"caCert": PEM})
    assert audit_oidc.with_policy_read(saved.require().cluster) == clean.require().cluster


def test_only_what_reaches_the_api_server_restarts_it():
    def applied(role="control-plane", **cluster):
        return plan.applied(read(**cluster).require().cluster, role, None)

    assert applied() == plan.digest([{}, ""]) == applied("worker", audit={}, oidc=OIDC)
    assert applied(oidc=OIDC) == applied(oidc=OIDC | {"groups": {"a": "view"}, "extraScopes": "email"})
    assert len({applied(), applied(audit={}), applied(oidc=OIDC), applied(oidc=OIDC | {"groupsPrefix": ""})}) == 4


def test_the_flags_name_files_in_folders_that_are_mounted():
    settings = read(audit={"maxAge": "48h"}, oidc=OIDC).require().cluster
    server = kubeadm_config.Configuration(settings, "api:6443", None, "cp", "192.0.2.1").cluster()["apiServer"]
    flags = {each["name"]: each["value"] for each in server["extraArgs"]}
    read_only = {each["mountPath"]: each.get("readOnly", False) for each in server["extraVolumes"]}
    named = ("audit-policy-file", "authentication-config", "audit-log-path")
    assert [read_only[flags[flag].rpartition("/")[0]] for flag in named] == [True, True, False]
    assert flags["audit-log-maxage"] == "2"
    assert audit_policy.checked(audit_policy.DEFAULT) == audit_policy.DEFAULT


def test_groups_whose_names_look_alike_get_bindings_of_their_own():
    names = {audit_oidc.binding(group, "view", "")["metadata"]["name"] for group in ("/a/b", "-a-b", "%a b")}
    assert len(names) == 3
    assert not set("/% ") & set("".join(names))
