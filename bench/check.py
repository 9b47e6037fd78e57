"""`slipway check` on six blank hosts, beside logging in to them."""

import contextlib
import pathlib
import subprocess
import sys
from collections.abc import Iterator

from bench.figures import Figure, Samples, side_by_side
from bench.machines import NAMES, Site, site
from bench.relay import Relay
from slipway.settings.versions import LAB_VERSION

_DELAY = 0.1
# The command itself, with one empty script on each host in place of the checks.
_ONLY_LOG_IN = """
import asyncio
from slipway.cli import main
from slipway.provider.kubeadm.act import preflight
from slipway.contract.kubeadm import Access

async def log_in(op, subjects):
    await asyncio.gather(*(op.remote(each.spec.name, Access(login=each.spec.login)).run("clock") for each in subjects))
    return []

preflight.check_all = log_in
main.main()
"""


def _with_openssh(here: Site, relays: dict[str, Relay]) -> None:
    command = ["ssh", "-F", str(here.folder / "ssh"), "-o", "ControlPath=none"]
    logins = [subprocess.Popen([*command, "-p", str(relay.port), name, "true"]) for name, relay in relays.items()]
    assert [login.wait() for login in logins] == [0] * len(logins)


def measure(runs: int, folder: pathlib.Path) -> Iterator[Figure]:
    with site(folder, [LAB_VERSION]) as here, contextlib.ExitStack() as running:
        relays = {name: running.enter_context(Relay(here.ports[name]).running()) for name in NAMES}
        stack = here.stack(LAB_VERSION)
        for name, relay in relays.items():
            stack.config["nodes"][name]["ssh"]["port"] = relay.port
        stack.slipway("check")
        sides = {
            "check": lambda: stack.run("slipway", "check"),
            "Slipway logging in to them": lambda: stack.run(sys.executable, "-c", _ONLY_LOG_IN, "check"),
            "`ssh HOST true` to all at once": lambda: _with_openssh(here, relays),
        }
        for delay in (0.0, _DELAY):
            samples = Samples()
            for relay in relays.values():
                relay.delay = delay
            side_by_side(runs, *(samples.timing(name)(side) for name, side in sides.items()))
            work = f"`slipway check` of 6 hosts{f', {delay * 1000:.0f} ms away' if delay else ''}"
            _, own, openssh = sides
            yield Figure(work, samples["check"], own, samples[own], times=2)
            yield Figure(work, samples["check"], openssh, samples[openssh])
