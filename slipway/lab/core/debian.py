"""Debian for the lab: the roots that machines boot, the packages that they can install, and files for images.

Each is built when it is first needed, and again if its recipe changes.
"""

import hashlib
import pathlib
from collections.abc import Collection

from slipway.errors import SlipwayError
from slipway.lab.core import apt, system

SUITES = {"12": "bookworm", "13": "trixie", "testing": "testing"}
_ROOT_FILES = pathlib.Path(__file__).parent / "root"
_PACKAGES_OF = {
    "NetworkManager": ["network-manager"],
    "systemd-networkd": ["systemd"],
    "firewalld": ["firewalld", "netbase"],  # Debian 12's needs /etc/protocols, and does not say so
}
# What Slipway, or a test, may install on a machine.
_MIRRORED = ["containerd", "containernetworking-plugins", "iptables", "bird2", "keepalived", "haproxy", "age"]
# The files that every lab image starts from. kube-proxy needs iptables and nft.
_IN_IMAGES = [
    *("libc6", "busybox-static", "iptables", "libip4tc2", "libip6tc2", "libxtables12", "libmnl0", "libnftnl11"),
    *("libnetfilter-conntrack3", "libnfnetlink0"),
    *("nftables", "libnftables1", "libgmp10", "libjansson4", "libedit2", "libbsd0", "libmd0", "libtinfo6"),
]


def _digest(*recipe: object) -> str:
    parts = (part.read_bytes() if isinstance(part, pathlib.Path) else repr(part).encode() for part in recipe)
    return hashlib.sha256(b"".join(parts)).hexdigest()[:10]


def root(release: str, say: system.Say, software: Collection[str] = ()) -> pathlib.Path:
    """The root of a bare server. Any `software` is installed in it, and in use."""
    script, suite = system.SCRIPTS / "root.sh", SUITES[release]

    def build(folder: pathlib.Path) -> None:
        system.install_packages(say)
        say(f"Building the machines' Debian {release} root (once, about 1 minute)")
        system.run("unshare", "--mount", "bash", script, folder / "root", _ROOT_FILES, suite, apt.source(suite))

    digest = _digest(script, *sorted(path for path in _ROOT_FILES.rglob("*") if path.is_file()))
    bare = system.cached(f"root-{suite}-{digest}", build) / "root"
    return _with_software(bare, release, sorted(software), say) if software else bare


def _with_software(bare: pathlib.Path, release: str, names: list[str], say: system.Say) -> pathlib.Path:
    script = system.SCRIPTS / "software.sh"
    packages = [package for name in names for package in _PACKAGES_OF.get(name, [name])]

    def build(folder: pathlib.Path) -> None:
        say(f"Adding {', '.join(names)} to Debian {release} (once, about 20 s)")
        system.run("cp", "--archive", "--reflink=auto", bare, copy := folder / "root")
        apt.download(copy / "srv/packages", [SUITES[release]], packages, bare)
        # ufw tries out rules even while it is off, so it must not see this computer's network.
        inside = ["unshare", "--mount", "--net", "--uts", "--pid", "--fork", "chroot", copy]
        system.run(*inside, "bash", "-c", script.read_text(), script.name, *names)

    return system.cached(f"{bare.parent.name}-{_digest(script, packages)}", build) / "root"


def artifacts(say: system.Say) -> pathlib.Path:
    """A folder with Debian 13's `root/`, `repository/`, `router/`, `image-base/` and `etcd/`."""
    bare, script, suites = root("13", say), system.SCRIPTS / "unpack.sh", [SUITES["13"]]

    def build(folder: pathlib.Path) -> None:
        say("Fetching packages for the lab's mirror and images (once, about 15 s)")
        (folder / "root").symlink_to(bare.absolute())
        apt.download(folder / "repository", suites, _MIRRORED, bare)
        apt.index(folder / "repository")
        apt.download(folder / "downloads", suites, [*_IN_IMAGES, "etcd-server", "etcd-client"], dependencies=False)
        system.run("bash", script, folder)

    return system.cached(f"debian-{_digest(script, bare.parent.name, _MIRRORED, _IN_IMAGES)}", build)


def repository(name: str, release: str, packages: Collection[str], say: system.Say) -> pathlib.Path:
    """A folder for the mirror, which serves `packages` and their dependencies at `/NAME`.

    `PACKAGE/testing` comes from Debian testing, and so do those of its dependencies that `release` cannot meet.
    """
    bare, wanted = root(release, say), sorted(packages)
    suites = [SUITES[release], *(["testing"] if any(package.endswith("/testing") for package in wanted) else [])]

    def build(folder: pathlib.Path) -> None:
        say(f"Fetching the repository {name} (once, about 10 s)")
        try:
            apt.download(folder / name, suites, wanted, bare)
        except SlipwayError:
            if len(suites) == 1:
                raise
            # A newer library can break installed packages, which must then come from testing too.
            apt.download(folder / name, suites[::-1], wanted, bare)
        apt.index(folder / name)

    return system.cached(f"{name}-{_digest(bare.parent.name, wanted)}", build)


def repositories(release: str, containerd: str, say: system.Say) -> dict[str, pathlib.Path]:
    """What a machine installs from, by path on the mirror. apt takes the newest containerd that it finds there."""
    own = f"debian-{release}"
    folders = {"debian": artifacts(say)} if release == "13" else {own: repository(own, release, _MIRRORED, say)}
    if containerd == "2" and release != "testing":
        folders[f"{own}-containerd"] = repository(f"{own}-containerd", release, ["containerd/testing"], say)
    return folders
