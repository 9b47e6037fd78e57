"""The images that the conformance tests run, made from Debian's packages and our own build of agnhost.

None is upstream's image, so they are served under a repository name of their own.
"""

import hashlib
import pathlib
import shutil

from slipway.lab.core import apt, debian, system
from slipway.lab.core.images import Registry
from tests.tools import programs

REPOSITORY = "registry.k8s.io/slipway-lab-builds"
"""Only the lab's mirror has it. It answers for that registry."""
_TOOLS = ["bash", "bind9-dnsutils", "curl", "iproute2", "libc-bin", "netcat-openbsd"]
_ETC = {
    "etc/passwd": b"root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
    "etc/group": b"root:x:0:\nnobody:x:65534:\n",
    "etc/nsswitch.conf": b"passwd: files\ngroup: files\nhosts: files dns\n",
}
# As the first process, httpd would ignore the signal that stops its pod.
_WEB_SERVER = ["sh", "-c", "trap 'exit 0' TERM; httpd -f -h /usr/local/apache2/htdocs & wait"]
_PAGE = {"usr/local/apache2/htdocs/index.html": b"<html><body><h1>It works!</h1></body></html>\n"}
# Tests expect the messages of BusyBox's shell. But Debian's drops variables with names such as data-1, which some of
# them list with `sh -c env`.
_BUSYBOX_SHELL = b"""#!/bin/bash
[[ $* == "-c env" ]] && exec env
exec -a "$0" busybox "$@"
"""
_ON_BUSYBOX = {
    # The tests need no more of these two than a page on port 80.
    "httpd": {"files": _PAGE, "command": _WEB_SERVER},
    "nginx": {"files": _PAGE, "command": _WEB_SERVER},
}
_ON_AGNHOST = {
    "agnhost": {"files": {}, "entrypoint": ["/agnhost"], "command": ["pause"]},
    "nonewprivs": {"files": {}, "command": ["nnp"]},
    "busybox": {"files": {"usr/bin/sh": _BUSYBOX_SHELL}, "command": ["sh"]},
    "jessie-dnsutils": {"files": {}, "command": ["sh"]},
    "nautilus": {
        "files": {"data.json": b'{"image": "nautilus.jpg"}\n'},
        "entrypoint": ["/agnhost"],
        "command": ["test-webserver"],
    },
}


def _agnhost_root(folder, base):
    """agnhost, with the programs that the tests call beside it."""
    shutil.copytree(base, root := folder / "root", symlinks=True)
    apt.download(folder / "packages", [debian.SUITES["13"]], _TOOLS)
    for package in (folder / "packages").glob("*.deb"):
        system.run("dpkg-deb", "--extract", package, root)
    shutil.rmtree(root / "usr/share")
    shutil.copy(programs.agnhost(), root / "agnhost")
    shutil.copy(programs.nonewprivs(), root / "usr/bin/nnp")
    (root / "usr/bin/nnp").chmod(0o4755)
    # BusyBox's shell would run its own nc and ip, whatever is installed.
    for link, target in {"agnhost-2": "agnhost", "usr/bin/sh": "bash", "usr/bin/nc": "nc.openbsd"}.items():
        (root / link).unlink(missing_ok=True)
        (root / link).symlink_to(target)
    self_signed = ("req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "3650", "-subj", "/CN=localhost")
    system.run("openssl", *self_signed, "-keyout", root / "localhost.key", "-out", root / "localhost.crt")
    return root


def build(wanted, say):
    """A folder for the lab's mirror, with those of the `wanted` images that can be made."""
    base = debian.artifacts(say) / "image-base"

    def assemble(folder):
        say("Assembling the tests' images (once, about 20 s)")
        for root, recipes in ((base, _ON_BUSYBOX), (_agnhost_root(folder / "scratch", base), _ON_AGNHOST)):
            registry = Registry(folder, root)
            for image in wanted:
                if recipe := recipes.get(image.removeprefix(f"{REPOSITORY}/").partition(":")[0]):
                    registry.add(image, **recipe | {"files": _ETC | recipe["files"]})
        shutil.rmtree(folder / "scratch")

    recipe = pathlib.Path(__file__).read_bytes() + repr((base, programs.agnhost(), sorted(wanted))).encode()
    return system.cached(f"conformance-images-{hashlib.sha256(recipe).hexdigest()[:10]}", assemble)
