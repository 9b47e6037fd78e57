"""One image that fakes Azure's cloud provider, its storage drivers and the autoscaler."""

import pathlib

from slipway.lab.fakes.cloud_image import CloudImage

REGISTRY, FOLDER = "mcr.microsoft.com", "oss"
"""The registry and the folder of the real images."""
_HERE = pathlib.Path(__file__).parent
IMAGE = CloudImage(
    "azure",
    {
        "usr/local/bin/cloud-node-manager": (_HERE / "node-manager.sh").read_bytes(),
        "usr/local/bin/cloud-controller-manager": (_HERE.parent / "idle-controller.sh").read_bytes(),
        "azurediskplugin": b"#!/bin/sh\n",
        "www/healthz": b"ok",
    },
    entrypoint=["/usr/local/bin/cloud-controller-manager"],
    programs=["usr/bin/openssl"],
)
