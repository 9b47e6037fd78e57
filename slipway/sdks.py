"""Pulumi's SDKs in this Python environment. `python -m slipway.sdks` defers their plugins."""

import json
import pathlib
import sysconfig

EXTRAS = {"azure": "pulumi_azure_native", "metal": "pulumi_equinix_metal"}
"""The SDKs that only an extra of the package installs. An extra is named after the section that needs it."""


def defer_plugins(packages: pathlib.Path | None = None) -> None:
    """Before every run, Pulumi downloads the plugin of each installed SDK that declares one, used or not.

    Without the declaration it downloads a plugin when a stack first uses it.
    """
    packages = packages or pathlib.Path(sysconfig.get_path("purelib"))
    for sdk in packages.glob("pulumi_*/__init__.py"):
        file = sdk.with_name("pulumi-plugin.json")
        # An SDK that is too old to have the file counts as declaring a plugin.
        declaration = json.loads(file.read_bytes()) if file.exists() else {"resource": True}
        # For a parameterized package, the declaration is more than a hint.
        if declaration.get("resource") and "parameterization" not in declaration:
            draft = file.with_suffix(".new")  # the file may be a link into an installer's cache
            draft.write_text(json.dumps(declaration | {"resource": False}, indent=2))
            draft.replace(file)


if __name__ == "__main__":
    defer_plugins()
