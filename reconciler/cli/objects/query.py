"""Which objects the command line asks for. Nothing left empty by mistake means "everything"."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click

from reconciler.cli.configure import configure
from reconciler.cli.object_files import read_objects
from reconciler.cli.options import Flags
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Manifest
from reconciler.model.options import Options, parse_condition
from reconciler.render.selection import trimmed_selector
from reconciler.settings.schema import AD_HOC


@dataclass(frozen=True)
class Query:
    flags: Flags
    # Each a kind as typed, and a name or nothing.
    subjects: tuple[tuple[str, str], ...]
    files: tuple[str, ...]
    recursive: bool
    labels: str
    fields: str
    everything: bool
    all_namespaces: bool
    waiting: Options

    @property
    def sweeping(self) -> bool:
        """Whether it may match objects that the user has not named one by one."""
        return bool(self.labels or self.fields or self.everything or self.all_namespaces)

    @property
    def bare_kind(self) -> bool:
        unnamed = any(not name for _, name in self.subjects)
        return unnamed and not (self.labels or self.fields or self.everything)

    def manifests(self, namespace: str) -> list[Manifest]:
        flags = Flags(
            namespace=namespace,
            var=self.flags.var,
            param=self.flags.param,
            vault_password_file=self.flags.vault_password_file,
            state_dir=self.flags.state_dir,
        )
        return [found for file in self.files for found in _read(file, self.recursive, flags)]


def query_of(given: dict[str, Any]) -> Query:
    take = given.pop
    query = Query(
        subjects=_subjects(take("words")),
        files=tuple(file for text in take("files") for file in _files(text)),
        recursive=take("recursive"),
        labels=_selector("-l", take("labels")),
        fields=_selector("--field-selector", take("fields")),
        everything=take("everything"),
        all_namespaces=take("all_namespaces"),
        waiting=_waiting(take("wait"), take("wait_for", None), take("timeout")),
        flags=Flags(**given),
    )
    _check(query)
    return query


def _check(query: Query) -> None:
    named = any(name for _, name in query.subjects)
    selected = bool(query.labels or query.fields)
    for wrong, message in (
        (bool(query.subjects) == bool(query.files), "Give either a KIND, or files with -f."),
        (named and selected, "Give either names or a selector."),
        (query.everything and (named or selected or query.files), "--all takes only a KIND."),
        (query.all_namespaces and query.files, "-A does not go with -f."),
        (query.all_namespaces and query.flags.namespace, "Give either -n or -A."),
    ):
        if wrong:
            raise click.UsageError(message)


def _subjects(words: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    parts = [word.split("/") for word in words]
    if any(not part.strip() for word in parts for part in word):
        raise click.UsageError("A kind or a name is empty.")
    if all(len(word) == 2 for word in parts):
        return tuple((kind, name) for kind, name in parts)
    if any(len(word) > 1 for word in parts):
        raise click.UsageError("Write either KIND NAME... or KIND/NAME..., and do not mix them.")
    return tuple((kind, name) for kind in words[0].split(",") for name in words[1:] or ("",))


def _selector(flag: str, given: tuple[str, ...]) -> str:
    parts = [trimmed_selector(text) for text in given]
    if not all(parts):
        raise click.BadParameter("is empty. For every object, say --all.", param_hint=flag)
    return ",".join(parts)


def _waiting(wait: bool, condition: str | None, timeout: float | None) -> Options:
    try:
        wait_for = None if condition is None else parse_condition(condition)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--wait-for") from None
    timeout = timeout or Options().wait_timeout
    return Options(wait=wait or bool(wait_for), wait_for=wait_for, wait_timeout=timeout)


def _files(text: str) -> list[str]:
    files = [text] if text and Path(text).exists() else [part.strip() for part in text.split(",")]
    if not all(files):
        raise click.BadParameter("has an empty file name.", param_hint="-f")
    return files


def _read(file: str, recursive: bool, flags: Flags) -> list[Manifest]:
    """Rendered as a sync would, so that templates and hashed names give the same objects."""
    from reconciler.cli.renders import offline_renders

    if file == "-" or Path(file).is_fifo():
        return read_objects(file)
    setup = configure(replace(flags, source=file))
    apps = {AD_HOC: replace(setup.config.apps[AD_HOC], recursive=recursive)}
    renders = offline_renders(replace(setup, config=replace(setup.config, apps=apps)))
    found = [manifest for _, _, rendered in renders for manifest in rendered.manifests]
    if not found:
        remedy = "Add -R for its subfolders." if Path(file).is_dir() and not recursive else ""
        raise ReconcilerError(f"{file} holds no Kubernetes object", remedy=remedy)
    return found
