import random

import pytest

from slipway.components.network.load_balancer.kube_vip_groups import groups
from slipway.components.network.peering import HOSTNAME, BgpPeer, Peering


def random_racks(seed, known):
    rng = random.Random(seed)

    def labels():
        return {key: rng.choice("abc") for key in ("rack", "row") if rng.random() < 0.6}

    nodes = {f"n{index}": labels() for index in range(6)}
    peers = {
        f"p{index}": BgpPeer(
            address=f"192.0.2.{index}",
            asn=65530,
            node_selector=labels() | ({HOSTNAME: rng.choice(list(nodes))} if rng.random() < 0.2 else {}),
        )
        for index in range(rng.randint(1, 4))
    }
    asns = {node: 65100 + index for index, node in enumerate(nodes) if rng.random() < 0.3}
    peering = Peering(asn=65000, peers=peers, node_asns=asns, node_labels=nodes if known else None)
    for node, own in nodes.items():
        own = {**own, HOSTNAME: node}
        routers = [peer.address for peer in peers.values() if peer.node_selector.items() <= own.items()]
        yield peering, own, sorted((address, asns.get(node, 65000)) for address in routers)


def spoken(sessions):
    return sorted((session.peer.address, session.local_asn) for session in sessions)


@pytest.mark.parametrize("known", [True, False])
def test_each_node_has_one_session_with_each_of_its_routers_under_its_own_number(known):
    for seed in range(40):
        for peering, labels, expected in random_racks(seed, known):
            sessions = list(peering.sessions())
            own = [s for s in sessions if s.labels.items() <= labels.items() and labels[HOSTNAME] not in s.excluded]
            assert spoken(own) == expected, seed
            assert len({session.name for session in sessions}) == len(sessions), seed


@pytest.mark.parametrize("known", [True, False])
def test_each_node_is_in_one_kube_vip_group_with_all_its_sessions(known):
    for seed in range(40):
        for peering, labels, expected in random_racks(seed, known):
            found = list(groups(peering))
            own = [
                group
                for group in found
                if all((labels.get(key) in values) == (op == "In") for key, op, values in group.requirements)
            ]
            assert [spoken(group.sessions) for group in own] == ([expected] if expected else []), seed
            assert len({group.suffix for group in found}) == len(found), seed
