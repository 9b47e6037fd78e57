"""One image that stands in for Metal's cloud controller, for the autoscaler and for curl."""

import hashlib
import pathlib
import re

from slipway.lab import debian, images, system, upstream
from slipway.lab.metal.site import API_INSIDE

_CONTROLLER = pathlib.Path(__file__).with_name("controller.sh")
# It scales nothing, and only answers its probe.
_AUTOSCALER = b"""#!/bin/sh
trap exit TERM
httpd -f -p 8085 -h /www & wait
"""
_CURL = f"""#!/bin/sh
for word; do
  shift
  case $word in https://api.equinix.com/*) word=http://{API_INSIDE}/${{word#https://*/}} ;; esac
  set -- "$@" "$word"
done
exec /usr/bin/curl "$@"
""".encode()


def name() -> str:
    recipe = hashlib.sha256(pathlib.Path(__file__).read_bytes() + _CONTROLLER.read_bytes()).hexdigest()[:10]
    return f"docker.io/slipway-lab/metal:{recipe}"


def stock(say: system.Say) -> None:
    store, supplies = upstream.store(), debian.supplies(say)
    with system.locked(system.cache() / "metal-images.lock"):
        if (store / "tags" / name().partition("/")[2].replace(":", "/")).exists():
            return
        root, programs = supplies / "root", ["usr/bin/curl", "usr/bin/jq"]
        needed = system.run("chroot", root, "ldd", *(f"/{program}" for program in programs))
        libraries = {f"usr/{path.removeprefix('usr/')}" for path in re.findall(r"=> /(\S+)", needed)}
        files: dict[str, pathlib.Path | bytes] = {path: root / path for path in sorted([*programs, *libraries])}
        files |= {
            "cloud-provider-equinix-metal": _CONTROLLER,
            "cluster-autoscaler": _AUTOSCALER,
            "www/health-check": b"ok",
            "usr/local/bin/curl": _CURL,
        }
        images.Registry(store, supplies / "image-base").add(name(), files)
