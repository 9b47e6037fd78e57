"""One image that fakes Hetzner's cloud controller, its CSI driver and the autoscaler."""

import pathlib

from slipway.lab.fakes.cloud_image import CloudImage
from slipway.lab.fakes.hetzner import fabric

SIDECARS = "slipway-sidecars"
"""A folder of docker.io. The lab's mirror gives this image for every name in it."""
_HERE = pathlib.Path(__file__).parent
IMAGE = CloudImage(
    "hetzner",
    {
        "controller": (_HERE / "controller.sh").read_text().replace("@API@", fabric.API).encode(),
        "idle-controller": (_HERE.parent / "idle-controller.sh").read_bytes(),
        "www/healthz": b"ok",
    },
    entrypoint=["/controller"],
    programs=["usr/bin/openssl"],
)
