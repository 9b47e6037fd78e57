"""Programs built from Go modules, where no registry has them as binaries."""

import hashlib
import pathlib
import shutil

from slipway.lab.core import conda, system

_MODULES = pathlib.Path(__file__).parent / "go"
_GO_VERSION = "1.26.*"


def compiler() -> pathlib.Path:
    return pathlib.Path(shutil.which("go") or conda.programs(_GO_VERSION, "go-nocgo", with_dependencies=True) / "go")


def build(
    module: str, package: str, *linker_flags: str, tags: str = "", modules: pathlib.Path = _MODULES, test: bool = False
) -> pathlib.Path:
    """Builds `package` within the module `<modules>/<module>`, unoptimised, which takes less than half the time.

    With `test`, it builds the package's test binary.
    """
    source = modules / module
    recipe = b"".join(path.read_bytes() for path in sorted(source.iterdir())) + repr((package, linker_flags)).encode()
    recipe += tags.encode()

    def compile_into(folder: pathlib.Path) -> None:
        go = compiler()
        flags = [
            "-gcflags=all=-N -l -dwarf=false",
            f"-ldflags=-s -w {' '.join(linker_flags)}",
            "-buildvcs=false",
            f"-tags={tags}",
        ]
        action = ["test", "-c", "-vet=off"] if test else ["build"]
        system.run(go, *action, *flags, "-o", folder / "program", package, cwd=source, env={"CGO_ENABLED": "0"})

    return system.cached(f"go-{module}-{hashlib.sha256(recipe).hexdigest()[:10]}", compile_into) / "program"
