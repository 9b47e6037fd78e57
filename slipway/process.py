"""Settings for the whole Python process. Only entry points apply them, so that importing Slipway changes nothing."""

import atexit
import contextlib
import gc
import warnings
from collections.abc import Iterator


def configure() -> None:
    # Little of what imports and resources allocate is garbage. Looking for it after every 700 objects, and again on the
    # way out, is lost time in every Pulumi command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # asyncssh names algorithms that cryptography deprecates. Pulumi would show each warning to the user.
    warnings.filterwarnings("ignore", message=".*deprecated", module="asyncssh")
    # A kubeconfig may ask for this, and kubectl does not warn either.
    warnings.filterwarnings("ignore", message="Unverified HTTPS request", module="urllib3")


def collect_often() -> None:
    """For work on hosts. Each SSH session leaves cycles behind, and 500 hosts have thousands of sessions."""
    gc.set_threshold(3000, 3, 3)


@contextlib.contextmanager
def without_collection() -> Iterator[None]:
    """Pauses the garbage collector. It leaves the process as it was, so a library may use it too."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextlib.contextmanager
def importing() -> Iterator[None]:
    """What imports allocate lasts as long as the process, so the garbage collector need never look at it."""
    with without_collection():
        yield
        gc.freeze()
