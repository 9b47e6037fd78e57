"""Slipway and the real `ansible-inventory` must find the same hosts, groups and variables in an inventory."""

import json
import pathlib
import random
import subprocess
import sys

import pytest

from slipway import yamlio
from slipway.cli.importing.tools.kubespray.inventory import Inventory
from tests.differential.generated import SEED

CASES = {
    "ini": {
        "hosts.ini": r"""
; a comment
alone x=1
[web]  # a comment
node[08:10].example.net:2222 a="two words" b='[1, "c"]' c=010 d=1.50 e=true f=False g=a#b  # a comment
db-[a:c]-[1:5:2] h= i=x=y j="'quoted'"
192.0.2.[1:2]
[2001:db8::1]:2200 k=None
2001:db8::2
[parent:children]
web  # a comment
late
[late:vars]
l = two words # not a comment
m={"n": (1, 2)}
o="quoted"
ansible_group_priority=5
[late]
node09.example.net:2200 a=again
[bastion]
bastion ansible_host=jump
other
[web:vars]
l=web
""",
        "group_vars/ungrouped.yml": "u: 1",
        "group_vars/bastion.yml": "ansible_host: from-the-file",
        "group_vars/all/10-a.yml": "p: {a: 1}\nq: yes\nr: 0644\ns: 1:30\nt: y\nt2: 1e3\nv: 1\nv: 2",
        "group_vars/all/9-b.yaml": "p: {b: 2}\nbase: &b {a: 1}\nmerged: {<<: *b, c: ~}",
        "group_vars/all/deeper/c": 'w: \'{{ lookup("env", "HOME") }}\'',
        "group_vars/all/.hidden.yml": "q: hidden",
        "group_vars/all/a.yml~": "q: backup",
        "group_vars/all/z.txt": "q: text",
        "group_vars/all.yml": "q: beside the folder",
        "group_vars/web.yml": "first: yml",
        "group_vars/web.yaml": "first: yaml\nsecond: yaml",
        "host_vars/alone.json": '{"x": 2}',
        "host_vars/other.yml": "",
    },
    "two sources": {
        "a/hosts": "all:\n  vars: {x: a}\n  hosts: one\n"
        "  children:\n    g:\n      hosts:\n        n[1:2]:22: {y: a}\n    empty:\n",
        "b/hosts.ini": "[g]\nn2 y=b\n[all:vars]\nx=b",
        "a/group_vars/g.yml": "z: a\nw: a",
        "b/group_vars/all.yml": "z: b",
        "b/group_vars/g.yml": "w: b",
    },
}


def generated(chance, as_ini):
    """Nested groups with shared hosts, and the same few variables at every level."""
    groups, files = chance.sample(["a", "b", "c", "D", "e_1", "kube-node", "z"], 7), {}

    def variables(where):
        return dict.fromkeys(chance.sample("pqrstuvwxy", chance.randint(0, 4)), where)

    tree = {"all": {"vars": variables("all")}}
    for index, group in enumerate(groups):
        patterns = chance.sample(
            ["h[1:3]", "h[2:8:3]", "h4", "h5", "h6", "h7", "x[a:b]", "x[09:10]"], chance.randint(0, 3)
        )
        tree[group] = {
            "hosts": {each: variables(f"{each}@{group}".replace("[", "")) for each in patterns},
            "children": {each: None for each in groups[index + 1 :] if chance.random() < 0.25},
            "vars": variables(group)
            | ({"ansible_group_priority": chance.randint(0, 3)} if chance.random() < 0.4 else {}),
        }
    order = chance.sample(list(tree), len(tree))
    if as_ini:
        lines = []
        for group in order:
            lines += [f"[{group}]"]
            lines += [
                " ".join([host, *map("=".join, own.items())]) for host, own in tree[group].get("hosts", {}).items()
            ]
            lines += [f"[{group}:children]", *tree[group].get("children", ())]
            lines += [f"[{group}:vars]", *(f"{name}={value}" for name, value in tree[group]["vars"].items())]
        files["hosts.ini"] = "\n".join(lines)
    else:
        files["hosts.yml"] = yamlio.dump_pulumi({group: tree[group] for group in order})
    for name in [*(f"group_vars/{each}" for each in tree), "host_vars/h2", "host_vars/h5", "host_vars/xa"]:
        for ending in chance.sample([".yml", ".yaml", "/a.yml", "/b.json"], chance.randint(0, 2)):
            files[name + ending] = json.dumps(dict(list(variables(name + ending).items())[:2]))
    return files


def by_ansible(sources, scratch):
    (scratch / "ansible.cfg").touch()
    program = pathlib.Path(sys.executable).with_name("ansible-inventory")
    environment = {
        "HOME": str(scratch),
        "LC_ALL": "C.UTF-8",
        "ANSIBLE_CONFIG": str(scratch / "ansible.cfg"),
        "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "1",
    }
    command = [sys.executable, program, "--list", *(f"--inventory={each}" for each in sources)]
    done = subprocess.run(
        command, cwd=scratch, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    listed = json.loads(done.stdout, object_hook=lambda each: each.get("__ansible_unsafe", each))
    variables = listed.pop("_meta")["hostvars"]

    def members(group):
        own = listed.get(group, {})
        return set(own.get("hosts", ())).union(*map(members, own.get("children", ())))

    return {
        host: ({group for group in listed if host in members(group)} - {"all"}, variables.get(host, {}))
        for host in members("all")
    }


@pytest.mark.parametrize("case", [*CASES, *range(6)])
def test_an_inventory_is_read_as_ansible_reads_it(tmp_path, case):
    files = CASES.get(case) or generated(random.Random(f"{SEED}-{case}"), as_ini=case % 2)
    for name, text in files.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_text(text)
    sources = [tmp_path / "in" / name for name in files if "_vars/" not in name]
    inventory = Inventory(sources)
    ours = {
        host: (
            set(inventory.groups_of(host)),
            {name: each.value for name, each in inventory.variables_of(host).items()},
        )
        for host in inventory.hosts
    }
    assert ours
    assert ours == by_ansible(sources, tmp_path)
