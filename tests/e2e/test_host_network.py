"""The real systemd-networkd, NetworkManager, firewalld, BIRD and keepalived beside our files, on bare machines."""

import contextlib
import time
from types import SimpleNamespace

import pytest

from slipway.host import files as host_files
from slipway.host.facts import Interface
from slipway.settings.cluster import Cluster
from tests.support.bare_host import install, put, run, sh
from tests.support.project import eventually
from tests.support.servers import VIRTUAL_IP, one_server

SETTINGS = Cluster.model_validate({"version": "1.34.3", "network": "routed", "virtualIp": VIRTUAL_IP})
ETH0 = Interface("eth0", 1500)
POD_LINKS = ["cni0", "cali0123456789a", "vxlan.calico", "cilium_host", "lxc0123456789ab", "flannel.1", "veth01234567"]
# All that init.sh needs of kubeadm here is two files. The API itself is a fake that is ready.
STAND_INS = """
    mkdir -p /etc/kubernetes/manifests /opt/slipway/v1/bin /var/lib/kubelet
    touch /var/lib/kubelet/config.yaml
    ln -s /bin/true /opt/slipway/v1/bin/kubeadm
    ln -s /bin/true /opt/slipway/bin/curl
    echo 'kube-apiserver.advertise-address.endpoint: {}:6443' >/etc/kubernetes/manifests/kube-apiserver.yaml
"""


def routed(machine):
    spec = SimpleNamespace(
        settings=SETTINGS, bgp=None, cluster_id="c", private_address=machine.address, private_address_ipv6=None
    )
    return host_files.routed_network(spec, "10.244.1.0/24", ETH0, "/etc/bird/bird.conf")


@contextlib.contextmanager
def node(**options):
    with one_server(**options) as machine:
        install(machine, "bird2", "keepalived", "iptables")
        put(machine, host_files.host(SETTINGS))
        sh(machine, STAND_INS.format(machine.address))
        run(machine, "kernel", keep_swap=False)
        put(machine, *routed(machine), host_files.virtual_ip(SETTINGS, machine.address, ETH0))
        run(
            machine,
            "init",
            version="1",
            **dict.fromkeys(["config", "encryption", "archive", "name", "address", "restored", "endpoint"], ""),
        )
        eventually(lambda: VIRTUAL_IP in machine.run("ip", "address"), 30, 0.2)
        yield machine


@pytest.fixture(scope="module")
def networkd():
    with node(network="systemd-networkd") as machine:
        yield machine


def removed_by(machine, command):
    """The routes, rules and addresses that the kernel reports as deleted meanwhile."""
    watch = "ip -4 monitor route rule address >/tmp/seen & sleep 0.3"
    return sh(machine, f"{watch}\n{command}\nsleep 2; kill $!; grep Deleted /tmp/seen || true")


@pytest.mark.slow
def test_network_manager_leaves_the_pod_links_alone_and_keeps_its_connection():
    with node(network="NetworkManager") as machine:
        sh(machine, "\n".join(f"ip link add {name} up type bridge" for name in [*POD_LINKS, "lxcbr0"]))
        sh(
            machine,
            "\n".join(f"ip address add 192.0.2.{n}/32 dev {name}" for n, name in enumerate([*POD_LINKS, "lxcbr0"], 1)),
        )

        def managed():
            rows = machine.run("nmcli", "--terse", "--fields", "DEVICE,STATE", "device").splitlines()
            return {row.partition(":")[0] for row in rows if "unmanaged" not in row} - {"lo"}

        eventually(lambda: "lxcbr0" in managed(), 20, 0.2)
        assert managed() == {"eth0", "lxcbr0"}
        assert removed_by(machine, "systemctl restart NetworkManager") == ""


@pytest.mark.slow
@pytest.mark.parametrize("command", ["firewall-cmd --reload", "systemctl restart firewalld"])
def test_the_routed_networks_rules_outlast_firewalld(command):
    with one_server(firewall="firewalld") as machine:
        install(machine, "iptables")
        sh(machine, "systemctl restart firewalld")  # it looks for iptables when it starts
        put(machine, routed(machine)[0])
        sh(machine, f"firewall-cmd --direct --add-rule ipv4 filter INPUT 0 -p udp --dport 9 -j DROP; {command}")
        time.sleep(1)
        eventually(lambda: machine.run("iptables-save").count("slipway-routed") == 3, 15, 0.3)


# These share one machine, and so come last.
def test_a_restart_of_networkd_removes_no_route_rule_or_virtual_address(networkd):
    sh(networkd, f"ip route add 10.244.2.0/24 via {networkd.lab.gateway} proto 80; ip rule add fwmark 0x200 table 2004")
    assert removed_by(networkd, "systemctl restart systemd-networkd") == ""


def test_networkd_leaves_the_pod_links_alone_where_a_file_matches_every_link(networkd):
    sh(networkd, r"printf '[Match]\nName=!lo\n' >/etc/systemd/network/99-all.network; networkctl reload")
    sh(networkd, "\n".join(f"ip link add {name} type bridge" for name in [*POD_LINKS, "lxcbr0"]))

    def managed():
        rows = map(str.split, networkd.run("networkctl", "list", "--no-legend").splitlines())
        return {row[1] for row in rows if row[-1] not in ("unmanaged", "pending")}

    eventually(lambda: "lxcbr0" in managed(), 20, 0.2)
    assert managed() == {"eth0", "lxcbr0"}


def test_bird_and_our_unit_put_back_a_route_and_rules_within_seconds(networkd):
    def state():
        return sh(networkd, "ip route show proto bird; iptables-save | grep slipway-routed || true")

    before = state()
    assert (before.count("10.244.1.0/24"), before.count("slipway-routed")) == (2, 3)
    sh(networkd, "ip route flush proto bird; iptables --flush; iptables --table nat --flush")
    eventually(lambda: state() == before, 15, 0.3)

    # Some clouds' images end the chain so.
    sh(networkd, r"printf '*filter\n-A FORWARD -p udp -j DROP\n-A FORWARD -j REJECT\nCOMMIT\n' | iptables-restore")
    eventually(lambda: state() == before, 15, 0.3)
    rules = networkd.run("iptables", "--list-rules", "FORWARD").splitlines()[1:]
    assert [rule.partition("-j ")[2].split()[0] for rule in rules] == ["DROP", "ACCEPT", "ACCEPT", "REJECT"]


def test_without_our_files_networkd_removes_them_and_keepalived_takes_its_address_again(networkd):
    sh(networkd, "rm /etc/systemd/networkd.conf.d/slipway.conf /etc/systemd/network/*.d/slipway.conf")
    removed = removed_by(networkd, "systemctl restart systemd-networkd")
    assert all(each in removed for each in (VIRTUAL_IP, "10.244.2.0/24", "lookup 2004")), removed
    eventually(lambda: VIRTUAL_IP in networkd.run("ip", "address"), 15, 0.2)
