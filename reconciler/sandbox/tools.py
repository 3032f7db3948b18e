"""Pinned conda-forge programs, installed once into the user's cache: no Docker and no root."""

import hashlib
import os
import platform
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from reconciler.model.errors import ReconcilerError
from reconciler.sandbox.locks import locked

KUBERNETES_VERSION = "1.34.3"
CONTROL_PLANE = (
    "etcd=3.4.16",
    f"kubernetes-server={KUBERNETES_VERSION}",
    f"kubernetes-client={KUBERNETES_VERSION}",
)
RENDER_TOOLS = ("kustomize=5.8.1", "kubernetes-helm=4.2.0", "go-sops=3.13.1")

_DOWNLOAD_SECONDS = 1800
_OWN_CLUSTER = "use a cluster of your own with --kubeconfig."


def cache_directory() -> Path:
    chosen = os.environ.get("RECONCILER_CACHE_DIR")
    return Path(chosen).absolute() if chosen else platformdirs.user_cache_path("reconciler")


def install(specs: Sequence[str], progress: bool = False) -> Path:
    """The folder that holds the packages' programs. Only the first call needs the network."""
    wanted = sorted(set(specs))
    root = cache_directory() / "tools"
    # Machines of different kinds may share a home folder.
    identity = " ".join([sys.platform, platform.machine(), *wanted])
    prefix = root / hashlib.sha256(identity.encode()).hexdigest()[:12]
    complete = prefix / ".complete"
    if complete.exists():
        return prefix / "bin"
    if os.name != "posix":
        raise _no_build(wanted)
    try:
        root.mkdir(parents=True, exist_ok=True)
        with locked(prefix.with_suffix(".lock")):
            if not complete.exists():
                shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted install left
                _download(wanted, prefix, progress)
                complete.write_text("\n".join(wanted) + "\n")
    except OSError as error:
        raise ReconcilerError(
            f"cannot install into {root}: {error.strerror or error}",
            remedy="Set RECONCILER_CACHE_DIR to a writable folder with 1 GB free.",
        ) from error
    return prefix / "bin"


def _download(specs: list[str], prefix: Path, progress: bool) -> None:
    import asyncio

    try:
        import rattler
        from rattler import exceptions
    except ImportError as error:
        raise ReconcilerError(
            "the sandbox needs py-rattler to download its programs",
            remedy=f"Install reconciler with its `sandbox` extra, or {_OWN_CLUSTER}",
        ) from error

    # Inside the prefix, so that the remains of an interrupted download go with it.
    downloads = prefix / ".downloads"

    async def solve_and_install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records, prefix, cache_dir=downloads / "packages", show_progress=progress
        )
        shutil.rmtree(downloads)

    if progress:
        print(f"Downloading {', '.join(specs)} into {prefix.parent} (once)", file=sys.stderr)
    try:
        asyncio.run(asyncio.wait_for(solve_and_install(), _DOWNLOAD_SECONDS))
    except exceptions.SolverError as error:
        raise _no_build(specs) from error
    except Exception as error:  # rattler's errors share no base class
        raise ReconcilerError(
            f"cannot download {', '.join(specs)}: {str(error) or 'timed out'}",
            remedy=f"Check the network (HTTPS_PROXY, SSL_CERT_FILE), or {_OWN_CLUSTER}",
        ) from error


def _no_build(specs: list[str]) -> ReconcilerError:
    return ReconcilerError(
        f"conda-forge has no build of {', '.join(specs)} "
        f"for {platform.system()} on {platform.machine()}",
        remedy=f"Instead, {_OWN_CLUSTER}",
    )
