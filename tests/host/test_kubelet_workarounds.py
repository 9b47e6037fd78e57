"""Ending the kubelet's pauses, in a real bash. kubeadm, the kubelet and the API are fakes."""

import pytest

from tests.support.bash_host import Host

MANIFESTS = "etc/kubernetes/manifests"


@pytest.fixture
def host(tmp_path):
    made = Host(tmp_path)
    for name in ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"):
        made.write(f"{MANIFESTS}/{name}.yaml", " image: old\n")
    return made


def until(condition):
    return f"for _ in {{1..200}}; do {condition} && break; sleep 0.1; done"


@pytest.mark.parametrize("has_certificate", [False, True])
def test_a_joining_control_planes_kubelet_restarts_once_its_api_server_can_answer_it(host, has_certificate):
    if has_certificate:
        host.write("var/lib/kubelet/pki/kubelet-client-current.pem")
    host.program("tar", "cat >/dev/null")
    host.program("ln", "")
    host.program("curl", "[[ -e ready ]] && touch answered")
    host.program("systemctl", "[[ $1 == daemon-reload ]] || [[ -e ready ]] || touch too-early")
    host.program("kubeadm", f"{until('grep -q ^curl calls')}; touch ready; {until('[[ -e answered ]]')}; sleep 1.5")
    host.write("var/lib/kubelet/config.yaml")
    host.run("join", {"version": "1.34.3", "config": "", "discovery": "", "authorities": "eA=="})
    assert host.calls("systemctl try-restart") == ([] if has_certificate else ["systemctl try-restart kubelet"])
    assert not (host / "too-early").exists()


def test_a_mirror_pod_is_edited_only_until_its_successor_has_started(host):
    for path in ("etc/kubernetes/pki/apiserver.crt", "etc/kubernetes/pki/apiserver.key"):
        host.write(path)
    host.write("var/lib/slipway/stamp/node", "n")
    # The successor starts at the second edit.
    log = "var/log/pods/kube-system_kube-scheduler-n_1/kube-scheduler"
    starts = f"(($(grep -c annotate calls) < 2)) || {{ mkdir -p {log} && touch {log}/0.log; }}"
    host.program("kubectl", f"{starts}; printf true")
    upgrade = f"echo ' image: new' >{MANIFESTS}/kube-scheduler.yaml; {until(f'[[ -e {log} ]]')}; sleep 2.5"
    issue = "touch run/slipway/pki/apiserver.{crt,key}"
    host.program("kubeadm", f"if [[ $1 == init ]]; then {issue}; else {upgrade}; fi", "v1.34.3/bin")
    values = {"version": "1.34.3", "action": "node", "config": "", "certificate_config": "x"}
    host.run("upgrade", {**values, "api_folder": "/etc/kubernetes/slipway", "api_files": []})
    edits = [call.partition(" annotate --overwrite pod ")[2].split() for call in host.calls("kubectl")]
    (first, one), (second, other) = filter(None, edits)
    assert first == second == "kube-scheduler-n"
    assert one != other, "the same value again is no edit"
