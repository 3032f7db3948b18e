"""A chart as bytes in memory, by path, with every packed subchart unpacked.

Helm is handed this as one archive. It follows links and would read anything a folder leads to.
"""

import gzip
import io
import posixpath
import re
import tarfile
import zlib
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from reconciler.formats.yaml_reader import read_value
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Obj, Origin
from reconciler.render import checkout

# Helm's own limit for an unpacked chart.
MAX_BYTES = 100 * 2**20
MAX_FILES = 20_000
MAX_DEPTH = 16

# The start of a path that leads to a chart's or a subchart's own folder.
SUBCHARTS = r"(?:charts/[^/]+/)*"
_PACKED = re.compile(SUBCHARTS + r"charts/[^/_.][^/]*\.tgz")
_METADATA = re.compile(SUBCHARTS + r"Chart\.yaml")


@dataclass
class Chart:
    origin: Origin
    files: dict[str, bytes] = field(default_factory=dict)
    # Where users find the chart at each prefix: "" for the top one, "charts/x/" for a subchart.
    places: dict[str, str] = field(default_factory=dict)
    # False when a part was fetched by a range of versions.
    pinned: bool = True
    _parts: int = 0
    _bytes: int = 0

    def add_folder(self, root: Path, folder: Path, prefix: str = "") -> None:
        self.places[prefix] = folder.relative_to(root).as_posix()
        ignore = folder / ".helmignore"
        lines = (
            checkout.read(root, ignore).decode("utf-8-sig", "replace") if ignore.is_file() else ""
        )
        rules = [line.strip() for line in lines.splitlines() if line.strip()[:1] not in ("", "#")]
        self._walk(root, folder, prefix, "", ["templates/.?*", ".git", *rules])

    def add_archive(self, data: bytes, place: str, prefix: str = "") -> None:
        self.places[prefix] = place
        if prefix.count("/") > 2 * MAX_DEPTH:
            raise ReconcilerError(f"subcharts nest more than {MAX_DEPTH} deep", self.origin)
        try:
            unpacked = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
            if len(unpacked) > MAX_BYTES:
                raise self._too_large()
            with tarfile.open(fileobj=io.BytesIO(unpacked), mode="r:") as archive:
                for member in archive:
                    name = posixpath.normpath(member.name.replace("\\", "/").partition("/")[2])
                    self._count(member.size)
                    if name.startswith(("/", "../")):
                        raise tarfile.TarError("a path leads out of the chart")
                    if member.isfile() and (file := archive.extractfile(member)):
                        self._add(prefix + name, file.read())
        except (OSError, EOFError, zlib.error, tarfile.TarError) as error:
            raise ReconcilerError(f"not a chart archive: {error}", Origin(place)) from None

    def document(self, path: str) -> Obj:
        """A YAML file of the chart, which is empty when it is missing."""
        value: Any = read_value(self.files.get(path, b""), self.place_of(path)) or {}
        if not isinstance(value, dict):
            raise ReconcilerError("must be a mapping", Origin(self.place_of(path)))
        return value

    def subcharts(self, prefix: str) -> list[str]:
        """The prefixes of the charts directly under one."""
        return [
            path.removesuffix("Chart.yaml")
            for path in self.files
            if path.startswith(prefix)
            and path.count("/") == prefix.count("/") + 2
            and _METADATA.fullmatch(path)
        ]

    def place_of(self, path: str) -> str:
        prefix = max((known for known in self.places if path.startswith(known)), key=len)
        return f"{self.places[prefix]}/{path.removeprefix(prefix)}".removeprefix("./")

    def _walk(self, root: Path, folder: Path, prefix: str, within: str, rules: list[str]) -> None:
        if within.count("/") > 4 * MAX_DEPTH:
            raise ReconcilerError("the chart's links form a loop", self.origin)
        try:
            entries = sorted(folder.iterdir())
        except OSError as error:
            raise ReconcilerError(
                f"cannot list {within or '.'}: {error.strerror}", self.origin
            ) from None
        for entry in entries:
            name, is_folder = within + entry.name, entry.is_dir()
            if any(_ignores(rule, name, is_folder) for rule in rules):
                continue
            if is_folder:
                self._count(0)
                self._walk(
                    root, checkout.resolve(root, folder, entry.name), prefix, name + "/", rules
                )
            else:
                data = checkout.read(root, entry)
                self._count(len(data))
                self._add(prefix + name, data)

    def _add(self, path: str, data: bytes) -> None:
        if _PACKED.fullmatch(path):
            self.add_archive(data, self.place_of(path), path.removesuffix(".tgz") + "-tgz/")
        else:
            self.files[path] = data

    def _count(self, size: int) -> None:
        self._parts += 1
        self._bytes += size
        if self._parts > MAX_FILES or self._bytes > MAX_BYTES:
            raise self._too_large()

    def _too_large(self) -> ReconcilerError:
        return ReconcilerError(
            f"the chart has more than {MAX_FILES:,} files or {MAX_BYTES // 2**20} MiB",
            self.origin,
            remedy="List what is no part of it in .helmignore.",
        )


def _ignores(rule: str, path: str, is_folder: bool) -> bool:
    """Helm's reading of a .helmignore line, where `!` ignores everything that does not match."""
    pattern = rule.removeprefix("!").removesuffix("/").replace("[^", "[!")
    wanted = pattern.removeprefix("/").split("/")
    steps = path.split("/") if "/" in pattern else path.split("/")[-1:]
    matches = (
        (is_folder or not rule.endswith("/"))
        and len(steps) == len(wanted)
        and all(map(fnmatchcase, steps, wanted))
    )
    return matches != rule.startswith("!")


def pack(files: dict[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=0) as archive:
        for path, data in files.items():
            member = tarfile.TarInfo(f"chart/{path}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return packed.getvalue()
