"""Picks one context out of kubeconfig files, merged as kubectl merges them.

The `kubernetes` package's own merger lets the last `current-context` win, where kubectl takes the
first, refuses an empty file, and quotes the file's lines, tokens included, in its errors.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reconciler.formats.yaml_reader import read_documents
from reconciler.model.errors import ReconcilerError, suggest
from reconciler.model.objects import Obj, Origin

_SECTIONS = ("cluster", "user", "context")
_PATHS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_TEXTS = (
    *_PATHS,
    *("certificate-authority-data", "client-certificate-data", "client-key-data"),
    *("server", "tls-server-name", "proxy-url", "token", "username", "password", "as", "as-uid"),
    *("cluster", "user", "namespace"),
)
_TYPES: dict[str, tuple[type, str]] = {
    **dict.fromkeys(_TEXTS, (str, "text, in quotes")),
    **dict.fromkeys(("exec", "auth-provider", "as-user-extra"), (dict, "a mapping")),
    **dict.fromkeys(("as-groups", "extensions"), (list, "a list")),
    "insecure-skip-tls-verify": (bool, "true or false"),
}


@dataclass(frozen=True)
class Profile:
    """A server and a user in a kubeconfig's own words, with absolute paths and no empty field."""

    cluster: Obj = field(default_factory=dict, repr=False)
    user: Obj = field(default_factory=dict, repr=False)
    namespace: str = "default"
    context: str = ""
    # The files that the context, its cluster and its user come from.
    files: tuple[Path, ...] = ()


@dataclass(frozen=True)
class _Entry:
    fields: Obj
    file: Path


def default_files() -> list[Path]:
    """Those that exist: kubectl passes over a missing file here, though not one given by flag."""
    names = (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    # pathlib's expanduser raises for a user with no home, as in many containers.
    paths = [os.path.expanduser(name) for name in names if name]  # noqa: PTH111
    return [Path(path).absolute() for path in paths if os.access(path, os.F_OK)]


def select(files: Sequence[Path], context: str | None) -> Profile | None:
    """The named or current context. None when the files hold none and none was asked for."""
    entries: dict[tuple[str, str], _Entry] = {}
    for file in files:
        document = _read(file)
        context = context or str(document.get("current-context") or "")
        for section in _SECTIONS:
            entries = _entries(document, section, file) | entries
    origin = Origin(os.pathsep.join(map(str, files)) or "the kubeconfig")
    if not context and not entries:
        return None
    if not context:
        remedy = "Name a context with --context, or with `context` in the config."
        raise ReconcilerError("no current context is set", origin, remedy=remedy)

    def find(section: str, name: str) -> _Entry:
        if (section, name) not in entries:
            names = [other for kind, other in entries if kind == section]
            remedy = suggest(name, names) or "Add it, or use another kubeconfig."
            raise ReconcilerError(f"there is no {section} {name!r}", origin, remedy=remedy)
        return entries[section, name]

    chosen = find("context", context)
    cluster = find("cluster", chosen.fields.get("cluster", ""))
    name = chosen.fields.get("user")
    user = find("user", name) if name else _Entry({}, chosen.file)
    return Profile(
        _checked(cluster),
        _checked(user),
        _checked(chosen).get("namespace", "default"),
        context,
        tuple(dict.fromkeys(entry.file for entry in (chosen, cluster, user))),
    )


def read_file(path: Path | str, what: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except (OSError, ValueError) as error:
        # A key that was pasted in place of its path must not be printed.
        shown = "" if "\n" in str(path) or len(str(path)) > 400 else f" {path}"
        cause = getattr(error, "strerror", error)
        raise ReconcilerError(
            f"cannot read the {what}{shown}: {cause}", remedy="Check the path and its permissions."
        ) from None


def _read(file: Path) -> Obj:
    documents = read_documents(read_file(file, "kubeconfig"), str(file))
    if len(documents) > 1 or (documents and not isinstance(documents[0].value, dict)):
        origin = Origin(str(file), documents[-1].line)
        remedy = "It takes one mapping, as `kubectl config view --raw` prints."
        raise ReconcilerError("not a kubeconfig", origin, remedy=remedy)
    return documents[0].value if documents else {}


def _entries(document: Obj, section: str, file: Path) -> dict[tuple[str, str], _Entry]:
    listed = document.get(f"{section}s") or []
    entries = {}
    for item in listed if isinstance(listed, list) else [None]:
        if not isinstance(item, dict) or not isinstance(item.get(section) or {}, dict):
            remedy = f"Give each item a `name` and a `{section}` mapping."
            raise ReconcilerError(f"`{section}s` is malformed", Origin(str(file)), remedy=remedy)
        key = section, str(item.get("name") or "")
        if key in entries:
            message = f"two {section}s are named {key[1]!r}"
            raise ReconcilerError(message, Origin(str(file)), remedy="Rename or remove one.")
        fields = item.get(section) or {}
        if section == "context":
            fields = {name: str(value) for name, value in fields.items() if value}
        entries[key] = _Entry(fields, file)
    return entries


def _checked(entry: _Entry) -> Obj:
    fields: dict[str, Any] = {}
    for name, value in entry.fields.items():
        if name not in _TYPES or value in (None, "", [], {}):
            continue
        kind, wanted = _TYPES[name]
        if not isinstance(value, kind):
            origin = Origin(str(entry.file))
            raise ReconcilerError(f"`{name}` has the wrong type", origin, remedy=f"Give {wanted}.")
        fields[name] = str(entry.file.parent / str(value)) if name in _PATHS else value
    command = fields.get("exec", {}).get("command")
    if isinstance(command, str) and os.sep in command:
        fields["exec"] = {**fields["exec"], "command": str(entry.file.parent / command)}
    return fields
