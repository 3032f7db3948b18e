"""The inventory file: replaced in one step, and read back for clusters that cannot be reached."""

import contextlib
import os
import tempfile
from pathlib import Path
from typing import Literal

from reconciler.inventory import text
from reconciler.inventory.apps import member_keys
from reconciler.inventory.groups import Section
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Origin
from reconciler.model.tasks import grouped

Format = Literal["yaml", "json"]

_MODE = 0o640
_FORMATS: dict[str, Format] = {"": "yaml", ".yaml": "yaml", ".yml": "yaml", ".json": "json"}


def format_of(path: Path) -> Format:
    if path.suffix.lower() not in _FORMATS:
        remedy = "End its name in .yaml, .yml or .json."
        raise ReconcilerError("Ansible would not read this file", Origin(str(path)), remedy=remedy)
    return _FORMATS[path.suffix.lower()]


def stamp(path: Path) -> tuple[int, ...] | None:
    """Changes when someone edits, replaces or removes the file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def replace(path: Path, content: bytes) -> bool:
    """False when the file already holds this content. A link is followed, not replaced."""
    try:
        target = Path(os.path.realpath(path))
        if target.exists():
            if not target.is_file():
                raise OSError(0, "it is not a regular file")
            if target.stat().st_size == len(content) and target.read_bytes() == content:
                return False
        target.parent.mkdir(parents=True, exist_ok=True)
        _swap(target, content)
    except OSError as error:
        raise ReconcilerError(
            f"cannot write the inventory {path}: {error.strerror}",
            remedy="Choose a file in a folder that this user may write to.",
        ) from None
    return True


def _swap(target: Path, content: bytes) -> None:
    # Ansible passes over names that start with a dot when it reads a whole folder.
    descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=".reconciler-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            with contextlib.suppress(OSError):  # Keep the group that its readers are in.
                os.fchown(descriptor, -1, target.stat().st_gid)
            os.fchmod(descriptor, _MODE)
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        Path(name).replace(target)
    finally:
        Path(name).unlink(missing_ok=True)


def read_sections(path: Path | None) -> dict[str, Section]:
    """Each cluster's part of the previous file. A file that is missing or not ours has none."""
    if path is None or not os.path.isfile(path):  # noqa: PTH113
        return {}
    try:
        root = text.read(path.read_text(encoding="utf-8-sig"))["all"]
        summary = root["vars"]["reconciler"]
        hosts = grouped(root["hosts"].items(), lambda host: host[1]["cluster_name"])
        apps = grouped(summary["apps"], lambda app: app["cluster"])
        sections = {
            name: Section(name, dict(hosts.get(name, ())), apps.get(name, ()), state["stale"])
            for name, state in summary["clusters"].items()
        }
        for section in sections.values():  # Damage must show here, and not at a later use.
            member_keys(section.apps)
            for group in section.members:
                group.spelled(plain=False)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}
    return sections
