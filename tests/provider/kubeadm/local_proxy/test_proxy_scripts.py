"""The script with which a node follows the control planes, in a real bash with a fake kubectl."""

import pytest

from slipway.host.files import local_proxy
from tests.support.bash_host import Host

A, B, C = "192.0.2.1:6443", "192.0.2.2:6443", "192.0.2.3:6443"


def config(*servers):
    return local_proxy.file_sets(servers)[0].files[0].content


@pytest.fixture
def host(tmp_path):
    made = Host(tmp_path)
    made.program("kubectl", 'cat "answers/${4#https://}"')
    made.write(local_proxy.CONFIG[1:], config(A, B))
    return made


@pytest.mark.parametrize(
    ("given", "answers", "after"),
    [
        ([B, C], {}, [B, C]),
        ([A, B], {}, [A, B]),
        ([], {B: f"{B} {C}"}, [B, C]),
        ([], {A: f"{B} {C}", B: f"{B} {C}"}, [B, C]),
        ([], {A: f"{A} {B}"}, [A, B]),
        ([], {}, [A, B]),
        ([], {A: "", B: ""}, [A, B]),
        ([], {A: C, B: C}, [A, B]),  # the list of a backup, restored onto these two
        ([], {A: f"{A} x\nprogram y"}, [A, B]),
    ],
)
def test_the_proxy_restarts_only_for_a_new_list_that_names_a_server_which_answers(host, given, answers, after):
    for server, answer in answers.items():
        host.write(f"answers/{server}", answer)
    host.write("calls")
    host.run(local_proxy.SCRIPT, local_proxy.values(given))
    assert (host / local_proxy.CONFIG[1:]).read_text() == config(*after)
    assert host.calls("systemctl") == ([] if after == [A, B] else [f"systemctl restart {local_proxy.UNIT}"])


def test_a_host_that_has_not_joined_is_left_alone(host):
    (host / local_proxy.CONFIG[1:]).unlink()
    host.run(local_proxy.SCRIPT, local_proxy.values([A]))
    assert not (host / local_proxy.CONFIG[1:]).exists()


@pytest.mark.parametrize(("place", "moved"), [("", []), ("worker a b", ["kubelet"]), ("control-plane a b", ["admin"])])
def test_a_node_that_joined_elsewhere_points_its_kubeconfig_to_the_proxy(host, place, moved):
    files = {
        name: host.write(f"etc/kubernetes/{name}.conf", f"  server: https://{A}\n") for name in ("admin", "kubelet")
    }
    host.run("use-local-proxy", {"endpoint": "127.0.0.1:7445", "place": place})
    assert [name for name, file in files.items() if file.read_text() == "  server: https://127.0.0.1:7445\n"] == moved


def test_a_node_whose_proxy_does_not_answer_stays_as_it_is(host):
    file = host.write("etc/kubernetes/kubelet.conf", f"  server: https://{A}\n")
    host.program("curl", "exit 60")
    values, hurried = {"endpoint": "127.0.0.1:7445", "place": "worker a b"}, ["slipway-output-begins", "", "1"]
    assert "does not reach the API" in host.run("use-local-proxy", values, ok=False, arguments=hurried)
    assert A in file.read_text()
