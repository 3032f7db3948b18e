"""Mistakes in a config whose values all have the right type."""

import re
from collections.abc import Callable, Collection, Iterator
from datetime import UTC, datetime
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from reconciler.model.errors import suggest
from reconciler.model.fields import parse_path
from reconciler.model.objects import FieldPath
from reconciler.model.options import parse_strategy
from reconciler.settings.cron import cron_times
from reconciler.settings.listen import parse_listen
from reconciler.settings.repo_url import check_ref, check_url, is_url
from reconciler.settings.schema import App, Config

MAX_APP_NAME = 53  # Helm's limit for a release, which is named after its app.
_LABEL = re.compile(r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?")


class Mistake(NamedTuple):
    path: FieldPath
    message: str
    remedy: str = ""


def check_app_name(name: str) -> None:
    """Raises ValueError."""
    _check_label(name, MAX_APP_NAME)


def _check_label(name: str, longest: int = 63) -> None:
    if len(name) > longest or not _LABEL.fullmatch(name):
        raise ValueError(
            f"a name is at most {longest} lower-case letters, digits and '-', "
            "with no '-' at either end"
        )


def mistakes(config: Config, given: Collection[FieldPath]) -> Iterator[Mistake]:
    """`given` holds the keys that are in the file, which a default cannot be told from."""
    if config.schedule is not None and ("interval",) in given:
        yield Mistake(("schedule",), "interval is set too", "Keep one of them.")
    yield from _try(("schedule",), config.schedule, _check_schedule)
    yield from _try(("listen",), config.listen, parse_listen)
    yield from _try(("record_namespace",), config.record_namespace, _check_label)
    if page := config.page:
        yield from _one_of(("page",), "token", page.token_file, page.token_env)
    if webhook := config.webhook:
        yield from _one_of(("webhook",), "secret", webhook.secret_file, webhook.secret_env)
    for index, target in enumerate(config.notifications):
        yield from _one_of(("notifications", index), "url", target.url_file, target.url_env)
    for name, cluster in config.clusters.items():
        at = ("clusters", name)
        if not name.strip():
            yield Mistake(at, "a cluster needs a name")
        yield from _try((*at, "record_namespace"), cluster.record_namespace, _check_label)
        for index, namespace in enumerate(cluster.namespaces):
            yield from _try((*at, "namespaces", index), namespace, _check_label)
    for app in config.apps.values():
        yield from _of_app(app)
        yield from _references(app, "cluster", "clusters", given)
        yield from _references(app, "depends_on", "apps", given)
    yield from _renames(config)
    yield from _cycle(config)


def _try(path: FieldPath, value: str | None, check: Callable[[str], object]) -> Iterator[Mistake]:
    try:
        if value is not None:
            check(value)
    except ValueError as error:
        yield Mistake(path, str(error))


def _one_of(at: FieldPath, name: str, file: object, variable: object) -> Iterator[Mistake]:
    if bool(file) == bool(variable):
        yield Mistake(at, f"takes exactly one of {name}_file and {name}_env")


def _check_account(text: str) -> None:
    namespace, slash, name = text.rpartition("/")
    labels = [*([namespace] if slash else []), *name.split(".")]
    if not all(map(_LABEL.fullmatch, labels)):
        raise ValueError("must be name or namespace/name, in lower-case letters, digits and '-'")


def _check_timezone(name: str) -> None:
    from zoneinfo import ZoneInfo

    try:
        ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        raise ValueError(f"{name!r} is not a time zone, such as UTC or Europe/Paris") from None


def _check_schedule(schedule: str) -> None:
    if next(cron_times(schedule, datetime.now(UTC)), None) is None:
        raise ValueError(f"{schedule!r} never comes")


def _of_app(app: App) -> Iterator[Mistake]:
    at = ("apps", app.name)
    yield from _try(at, app.name, check_app_name)
    if not app.repo and not (app.helm and app.helm.chart):
        yield Mistake((*at, "repo"), "is required", "Give a Git URL or a folder, or helm.chart.")
    if is_url(app.repo):
        yield from _try((*at, "repo"), app.repo, check_url)
    yield from _try((*at, "ref"), app.ref, check_ref)
    if app.git.token_file and app.git.token_env:
        yield Mistake((*at, "git", "token_env"), "token_file is set too", "Keep one of them.")
    if not app.path:
        yield Mistake((*at, "path"), "names no file or folder")
    yield from _try((*at, "namespace"), app.namespace, _check_label)
    yield from _try((*at, "record_namespace"), app.record_namespace, _check_label)
    yield from _try((*at, "renamed_from"), app.renamed_from, check_app_name)
    yield from _try((*at, "service_account"), app.service_account, _check_account)
    for index, window in enumerate(app.windows):
        yield from _try((*at, "windows", index, "schedule"), window.schedule, _check_schedule)
        yield from _try((*at, "windows", index, "timezone"), window.timezone, _check_timezone)
    # What `App.defaults` parses, piece by piece so that each mistake has its line.
    yield from _try((*at, "strategy"), ",".join(app.strategy), parse_strategy)
    for index, path in enumerate(app.ignore):
        yield from _try((*at, "ignore", index), path, parse_path)
    for index, edit in enumerate(app.edits):
        yield from _try((*at, "edits", index, "key"), edit.key, parse_path)


def _references(
    app: App, key: str, section: str, given: Collection[FieldPath]
) -> Iterator[Mistake]:
    seen = set()
    for index, name in enumerate(getattr(app, key)):
        at = ("apps", app.name, key, index)
        if name in seen:
            yield Mistake(at, f"{name!r} is listed twice")
        elif (section, name) not in given:
            known = [str(path[1]) for path in given if len(path) == 2 and path[0] == section]
            yield Mistake(at, f"{name!r} is not in {section}", suggest(name, known))
        seen.add(name)


def _renames(config: Config) -> Iterator[Mistake]:
    heirs: dict[str, str] = {}
    for app in config.apps.values():
        at, old = ("apps", app.name, "renamed_from"), app.renamed_from
        if old in config.apps:
            yield Mistake(at, f"{old!r} is still a configured app", "Remove one or the other.")
        elif old and heirs.setdefault(old, app.name) != app.name:
            yield Mistake(at, f"{heirs[old]!r} is renamed from {old!r} too")


def _cycle(config: Config) -> Iterator[Mistake]:
    try:
        TopologicalSorter({name: app.depends_on for name, app in config.apps.items()}).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        yield Mistake(("apps", cycle[0], "depends_on"), f"a cycle: {' -> '.join(cycle)}")
