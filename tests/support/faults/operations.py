"""The operations that are interrupted. Each sets the scene, edits the stack, and gives the command that is repeated."""

import functools

import pyrage

from tests.support.faults.injector import FaultInjector

OLD, NEW = "1.33.4", "1.34.3"


def _up(previews, plan):
    """A refresh makes Pulumi forget which updates failed, so a recovery must work with one too."""
    refresh, preview = plan.chance.random() < plan.refreshes, plan.chance.random() < previews
    return ["pulumi", "up", "--yes", "--parallel", "32", *["--refresh"] * refresh, *["--skip-preview"] * (not preview)]


def _change(before, after, start=NEW):
    def begin(site):
        if before:
            site.arrange(start, *before.split())
        else:
            site.clear(start)
        site.want(*after.split())
        site.project.config["cluster"]["version"] = NEW
        # A preview takes time, and only that of a first control plane looks at a host.
        return functools.partial(_up, 0.25 if before else 1)

    return begin


def _replace(name, *names):
    """Moves a node to a blank machine. The old one still runs, and must be left clean."""

    def begin(site):
        site.arrange(NEW, *names)
        site.machines[f"the former {name}"] = site.machines.pop(name)
        site.want(*names)
        return functools.partial(_up, 0.25)

    return begin


def _restore(site):
    site.arrange(NEW, "cp-1", "worker-1")
    key, archive = pyrage.x25519.Identity.generate(), site.project.folder / "archive.age"
    (site.project.folder / "key.txt").write_text(f"# test only\n{key}\n")
    archive.unlink(missing_ok=True)
    site.project.slipway("backup", archive, "--recipient", key.to_public())
    lost = site.machines.pop("cp-1")
    site.want("cp-1", "worker-1")
    lost.destroy()  # only now, so that its successor has another address
    return lambda plan: ["slipway", "restore", archive.name, "--identity", "key.txt", "--yes"]


OPERATIONS = {
    "create": _change("", "cp-1 worker-1"),
    "restore": _restore,
    "leave-worker": _change("cp-1 worker-1", "cp-1"),
    "join-worker": _change("cp-1", "cp-1 worker-1"),
    # From one member to two and back, etcd has none to spare.
    "join-control-planes": _change("cp-1", "cp-1 cp-2 cp-3"),
    "leave-control-plane": _change("cp-1 cp-2", "cp-1"),
    "replace-worker": _replace("worker-1", "cp-1", "worker-1"),
    "replace-control-plane": _replace("cp-3", "cp-1", "cp-2", "cp-3"),
    "upgrade-one": _change("cp-1 worker-1", "cp-1 worker-1", start=OLD),
    "upgrade-two": _change("cp-1 cp-2", "cp-1 cp-2", start=OLD),
}


def undergo(site, operation, plan, say):
    """The cells that it met."""
    command = OPERATIONS[operation](site)
    site.is_sound = False
    site.project.pulumi("stack", "select", site.project.stack)  # which writes the stack's file
    ordeal = FaultInjector(site, plan, lambda text: say(f"{operation}: {text}"))
    ordeal.run(command)
    site.judge()
    site.is_sound = True
    return ordeal.cells
