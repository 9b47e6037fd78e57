"""An Ignition config that writes files, in spec 2 or 3."""

import base64
import json
from collections.abc import Collection, Mapping

ROOT = "/opt/tectonic"


def config(version: str, files: Mapping[str, str], private: Collection[str]) -> str:
    """`files` has each text by its path below `ROOT`."""
    # Spec 2 overwrites unless told otherwise, and before 2.2 has no word for it.
    dialect = {"filesystem": "root"} if version.startswith("2.") else {"overwrite": True}
    entries = [
        {
            "path": f"{ROOT}/{path}",
            "mode": 0o600 if path in private else 0o644,
            "contents": {"source": f"data:text/plain;charset=utf-8;base64,{base64.b64encode(text.encode()).decode()}"},
            **dialect,
        }
        for path, text in sorted(files.items())
    ]
    return json.dumps({"ignition": {"version": version}, "storage": {"files": entries}})
