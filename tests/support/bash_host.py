"""Runs our scripts in a real bash, with a folder for the root. Whatever would change this computer is a fake."""

import re
import subprocess

from slipway.host import shell
from slipway.host.inventory_facts import InventoryFacts

_PLACES = [
    *("etc", "opt/slipway", "run/slipway", "sys/module", "var/backups", "var/lib", "var/log"),
    *("opt/cni", "usr/lib/cni", "usr/libexec/cni", "usr/local/bin", r"\{etc,usr/lib,lib\}"),
    *("proc/swaps", "proc/net/ip_vs", "proc/net/if_inet6", "run/flannel", "run/systemd/netif", "sys/fs/bpf"),
]
_FILTERS = [
    f"{ip}tables-{kind}-{verb}" for ip in ("ip", "ip6") for kind in ("nft", "legacy") for verb in ("save", "restore")
]
_MOVED = re.compile(rf"(?<![\w}}/])/({'|'.join(_PLACES)})(?=[/\s;)])")
STAND_INS = {
    **dict.fromkeys(["systemctl", "apt-mark", "apt-cache", "dnf", "rpm", "ctr", "etcdctl", "kubectl", "curl"], ""),
    **dict.fromkeys(["sync", "mount", "swapoff", "ip", "tc", "nft", "ipset", "ipvsadm", *_FILTERS], ""),
    "sysctl": 'if [[ $1 == --values ]]; then cat "sysctl/$2"; else echo "${3#*=}" >"sysctl/${3%%=*}"; fi',
    "modprobe": 'case $1 in --remove) rmdir "sys/module/$2";; --*|none) exit 1;; *) mkdir "sys/module/$1";; esac',
    "dpkg-query": "[[ $1 == --search ]] || { [[ -e packages/${@: -1} ]] && printf installed; }",
    "dpkg": '[[ $1 != --remove ]] || { [[ " $* " != *" needed "* ]] && cd packages && rm "${@:2}"; }',
    "apt-get": 'for a; do [[ $a == -* || $a == *[=:]* || $a == install || $a == update ]] || touch "packages/$a"; done',
}


class Host:
    def __init__(self, root):
        self.root = root
        for folder in ("opt/slipway/bin", "var/log/pods", "sys/module", "sysctl", "packages", "etc", "usr/local/bin"):
            (root / folder).mkdir(parents=True)
        self.write("proc/swaps", "Filename Type Size Used Priority\n")
        for name, body in STAND_INS.items():
            self.program(name, body)

    def __truediv__(self, path):
        return self.root / path

    def write(self, path, text=""):
        (self / path).parent.mkdir(parents=True, exist_ok=True)
        (self / path).write_text(text)
        return self / path

    def program(self, name, body, folder="bin"):
        text = f'#!/bin/bash\ncd {self.root}\necho "{name} $*" >>calls\n{body}\n'
        self.write(f"opt/slipway/{folder}/{name}", text).chmod(0o755)

    def run(self, script, values, ok=True, arguments=()):
        return self.bash(shell.compose(script, values), ok, arguments)

    def moved(self, code):
        """The code with its paths below the root."""
        return _MOVED.sub(lambda found: f"{self.root}{found[0]}", code)

    def bash(self, code, ok=True, arguments=()):
        text = self.moved(code)
        command = ["bash", "-s", "--", *arguments]
        done = subprocess.run(command, input=text, text=True, capture_output=True, env={"PATH": "/usr/bin:/bin"})
        assert (done.returncode == 0) == ok, done.stderr
        return (done.stdout if ok else done.stderr).replace(str(self.root), "")

    def inventory(self):
        """How the host differs from its inventory."""
        (self / "var/lib/slipway/stamp").mkdir(parents=True, exist_ok=True)
        code = "\n".join([shell._source("lib/base.sh"), shell._source("lib/inventory/facts.sh"), "inventory_facts"])
        return InventoryFacts.parse([line.partition("=")[::2] for line in self.bash(code).splitlines()])

    def check(self):
        return list(self.inventory().host_settings)

    def calls(self, name):
        return [line for line in (self / "calls").read_text().splitlines() if line.startswith(f"{name} ")]
