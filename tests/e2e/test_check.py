"""`slipway check`, and the same checks in `pulumi up`, on bare lab machines with the real firewalld and ufw."""

import json

import pytest

from slipway.lab.core import debian, system
from slipway.settings.versions import LAB_VERSION
from tests.support.fakes.private_registry import PrivateRegistry
from tests.support.project import ONLY_HOSTS
from tests.support.servers import own_servers


@pytest.fixture
def servers():
    with own_servers(LAB_VERSION) as made:
        yield made


def problems(project, ok=False):
    report = json.loads(project.slipway("check", "--json", ok=ok).stdout)
    assert report["passed"] == ok
    return {(each["host"], each["check"]): each for each in report["problems"]}


def changed_files(machine):
    return machine.run("sh", "-c", "find /etc /opt /usr /var/lib -xdev -newer /run/mark ! -path '/var/lib/systemd/*'")


def iptables(servers, holder, arguments):
    """From the lab's images, since neither this computer nor a blank machine need have it."""
    program = ["chroot", debian.artifacts(print) / "image-base", "/usr/sbin/iptables"]
    system.run(*servers.lab.enter(holder), *program, *arguments.split())


def drop_on_the_switch(servers, match):
    system.run(*servers.lab.enter(), "sh", "-c", "echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables")
    iptables(servers, "net", "--flush")
    iptables(servers, "net", f"--append FORWARD {match} --jump DROP")


def test_every_problem_is_in_one_table_and_nothing_is_changed(project, servers):
    names = ["cp-1", "clone", "full", "inside", "guest"]
    servers.add(*names)
    project.config = servers.stack(project, LAB_VERSION, names)
    for name in names:
        servers[name].run("touch", "/run/mark")
    assert "Hosts with no error: 5 of 5." in project.slipway("check")
    assert [changed_files(servers[name]) for name in names] == [""] * 5

    servers["clone"].run("sh", "-c", f"umount /etc/machine-id; echo {servers['cp-1'].id} >/etc/machine-id")
    servers["full"].run("mount", "-t", "tmpfs", "-o", "size=100m", "small", "/var/lib/containerd")
    servers["inside"].run("ip", "address", "add", "10.244.3.7/24", "dev", "eth0")
    project.config["nodes"]["guest"]["ssh"] = {"user": "guest"}
    servers["inside"].run("systemd-run", "--socket-property=ListenStream=10250", "true")
    project.config["nodes"]["off"] = {"address": "10.250.0.99"}
    found = {key: each["problem"] for key, each in problems(project).items()}
    assert found.keys() == {
        ("clone", "machine id"),
        ("cp-1", "machine id"),
        ("full", "disk"),
        ("inside", "addresses"),
        ("inside", "ports"),
        ("guest", "login"),
        ("off", "login"),
    }
    assert "its address 10.244.3.7 lies in cluster.podCidr" in found["inside", "addresses"]
    table = project.slipway("check", ok=False)
    assert table.code == 1
    assert "full disk error the disk at /var/lib/containerd has 100 MiB free, and images need 2048 Free space" in table
    assert "passwordless sudo" in table


@pytest.mark.slow
def test_the_endpoint_the_routers_and_the_data_folder_are_those_of_the_settings(project, servers):
    servers.add("cp-1")
    project.config = servers.stack(project, LAB_VERSION, ["cp-1"], containerd={"dataDir": "/srv/not/yet"})
    servers["cp-1"].run("mount", "-t", "tmpfs", "-o", "size=50m", "small", "/srv")
    project.config["cluster"] |= {"virtualIp": servers["bastion"].address, "endpoint": "api.example.test"}
    project.config["bgp"] = {"peers": {"tor": {"address": "10.250.0.1", "asn": 65530}}}
    table = project.slipway("check", ok=False)
    assert "the disk at /srv has 50 MiB free" in table
    assert "a machine already answers at cluster.virtualIp" in table
    assert "it cannot resolve cluster.endpoint" in table
    assert "warning the router 10.250.0.1 does not answer" in table


def test_the_mirrors_must_have_the_version_and_accept_the_login(project, servers):
    servers.add("cp-1")
    # The registry itself is asked after its mirror. That is the lab's gateway too, at a closed port.
    servers["cp-1"].boot({"registry.k8s.io": servers.lab.gateway})
    project.config = servers.stack(project, "1.34.99", ["cp-1"])
    table = project.slipway("check", ok=False)
    assert "cannot get Kubernetes 1.34.99 from http://10.250.0.254/release/v1.34.99/" in table
    assert "cannot get the image registry.k8s.io/kube-proxy:v1.34.99 from http://10.250.0.254/v2/" in table

    project.config["cluster"]["version"] = LAB_VERSION
    for port, scheme in enumerate(("Bearer", "Basic"), 5000):
        registry = PrivateRegistry(servers.lab, scheme=scheme, port=port)
        mirror = project.config["cluster"]["mirrors"]["registries"]["registry.k8s.io"] = {"url": registry.url}
        assert "certificate" in problems(project)["cp-1", "mirrors"]["problem"]
        mirror["caCert"] = registry.ca
        assert "needs a login" in problems(project)["cp-1", "mirrors"]["problem"]
        mirror |= {"username": registry.username, "password": project.secret("not-the-password")}
        assert "refuses the login" in problems(project)["cp-1", "mirrors"]["problem"]
        mirror["password"] = project.secret(registry.password)
        assert problems(project, ok=True) == {}


def test_a_network_that_cannot_carry_the_cluster_is_refused_before_anything_is_installed(project, servers):
    names = ["cp-1", "cp-2", "w-1"]
    servers.add("cp-1", firewall="firewalld")
    servers.add("cp-2", "w-1")
    # firewalld has brought Python. Without Perl, as on RHEL, that sends the packets.
    servers["cp-1"].run("sh", "-c", "systemctl stop firewalld && rm /usr/bin/perl")
    project.config = servers.stack(project, LAB_VERSION, names)
    assert problems(project, ok=True) == {}

    drop_on_the_switch(servers, "--destination 224.0.0.0/4")
    for name in names:
        servers[name].run("touch", "/run/mark")
    refusal = project.up(ok=False)
    assert "w-1: the network does not deliver multicast UDP 520 to 224.0.0.9 (the routed network) from cp-1" in refusal
    assert "Add a `calico` section" in refusal
    assert "use cluster.endpoint in place of cluster.virtualIp" in refusal
    assert [changed_files(servers[name]) for name in names] == [""] * 3

    drop_on_the_switch(servers, "! --source 10.250.0.0/24")
    assert problems(project)["cp-1", "network"]["problem"].endswith("packets with pods' addresses from cp-2, w-1")
    project.config["cilium"] = {}
    del project.config["cluster"]["network"], project.config["cluster"]["networkPolicy"]
    assert problems(project, ok=True) == {}

    drop_on_the_switch(servers, f"--destination {servers['w-1'].address} --protocol udp --dport 8472")
    iptables(servers, "net.cp-1", "--append INPUT --protocol tcp --dport 2380 --jump REJECT")
    assert {key: each["problem"] for key, each in problems(project).items()} == {
        ("w-1", "network"): "the network does not deliver UDP 8472 from cp-1, cp-2",
        ("cp-1", "firewall"): "its packet filter drops TCP 2380 (etcd) from cp-2",
    }

    # On a node, Calico has such a rule for every host that is not yet a node.
    iptables(servers, "net.cp-1", "--replace INPUT 1 --protocol udp --dport 4789 --jump DROP")
    project.config["calico"] = project.config.pop("cilium")
    assert problems(project).keys() == {("cp-1", "firewall")}
    servers["cp-1"].run("install", "-D", "/dev/null", "/etc/kubernetes/kubelet.conf")
    project.config["cluster"]["adopt"] = True
    assert problems(project, ok=True) == {}


A_POD = """
sysctl -qw net.ipv4.ip_forward=1
ip netns add pod
ip link add cni0 up type veth peer name eth0 netns pod
ip address add 10.244.{own}.1/24 dev cni0
ip route add 10.244.{far}.0/24 via {other}
ip -n pod address add 10.244.{own}.2/24 dev eth0
ip -n pod link set eth0 up
ip -n pod route add default via 10.244.{own}.1
"""


def answers(machine, address, prefix=""):
    """Nothing listens, so a refusal is the answer. Neither firewall sends one."""
    return "refused" in machine.run("sh", "-c", f"{prefix} timeout 2 bash -c ': <>/dev/tcp/{address}/9' 2>&1; true")


def rules(machine):
    script = "ufw show added || { firewall-cmd --get-policies && firewall-cmd --get-zones; }"
    return machine.run("sh", "-c", script)


@pytest.fixture
def walled(project, servers):
    servers.add("cp-1", firewall="firewalld")
    servers.add("cp-2", firewall="ufw")
    project.config = servers.stack(project, LAB_VERSION, ["cp-1", "cp-2"])
    return servers


@pytest.mark.slow
def test_the_printed_commands_open_each_firewall(project, walled):
    walled["cp-1"].run("firewall-cmd", "--permanent", "--zone=internal", "--add-source=10.244.0.0/16")
    found = problems(project)
    assert found.keys() == {("cp-1", "firewall"), ("cp-2", "firewall")}
    table = project.slipway("check", ok=False).stdout
    assert "firewalld is active, and has no rule for the pod network" in table
    assert "firewalld drops TCP 10250 (the kubelet), TCP 6443 (the API)" in table
    assert "\n  ufw allow from 10.250.0.0/24 to any port 520 proto udp\n" in table
    for (name, _), problem in found.items():
        walled[name].run("bash", "-e", stdin=problem["remedy"].partition("\n")[2])
    assert problems(project, ok=True) == {}

    first, second = walled["cp-1"], walled["cp-2"]
    for machine, own, other in ((first, 0, second), (second, 1, first)):
        machine.run("bash", "-e", stdin=A_POD.format(own=own, far=1 - own, other=other.address))
    for machine, own, other in ((first, 0, second), (second, 1, first)):
        far_pod = f"10.244.{1 - own}.2"
        assert answers(machine, far_pod, "ip netns exec pod")
        assert answers(machine, machine.address, "ip netns exec pod")
        assert answers(machine, far_pod)
        assert not answers(machine, other.address)


def test_managed_rules_follow_the_settings_and_go_with_the_host(project, walled):
    walled["cp-2"].run("ufw", "allow", "6443/tcp", "comment", "mine")
    walled["cp-1"].run("firewall-cmd", "--permanent", "--zone=trusted", "--add-source=10.244.0.0/16")
    before = [rules(walled[name]) for name in ("cp-1", "cp-2")]
    project.config["cluster"]["firewall"] = {"manage": True, "ports": ["esp"]}
    assert problems(project, ok=True) == {}
    project.up(*ONLY_HOSTS)
    assert problems(project, ok=True) == {}

    project.config["cluster"]["firewall"]["ports"] = ["ipip", "8472/udp"]
    assert [each["problem"] for each in problems(project).values()] == [
        "firewalld drops UDP 8472 from cp-2",
        "ufw drops IPIP, UDP 8472 from cp-1",
    ]
    project.up(*ONLY_HOSTS)
    assert problems(project, ok=True) == {}
    assert "esp" not in rules(walled["cp-2"])

    project.destroy()
    assert [rules(walled[name]) for name in ("cp-1", "cp-2")] == before
