"""The firewall of a lab's gateway, with which a fake cloud filters and redirects its machines' traffic."""

from collections.abc import Mapping, Sequence

from slipway.lab.core import debian


def tables(**wanted: Mapping[str, Sequence[str]]) -> str:
    """Returns the input of iptables-restore, from each table's rules by chain."""
    lines = []
    for name, chains in wanted.items():
        lines += [f"*{name}", *(f":{chain} {'ACCEPT' if chain.isupper() else '-'} [0:0]" for chain in chains)]
        lines += [*(f"-A {chain} {rule}" for chain, rules in chains.items() for rule in rules), "COMMIT"]
    return "\n".join([*lines, ""])


def restore_command() -> list[object]:
    """Returns the lab's own iptables-restore. It must be run inside the lab's network."""
    return ["chroot", debian.artifacts(print) / "image-base", "/usr/sbin/iptables-restore"]
