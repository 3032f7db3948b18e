"""The apps that `init` proposes. Each is rendered, and one in any doubt is left to the user."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from reconciler.cli.init.folders import ENVIRONMENTS, app_folders, is_aside
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig
from reconciler.model.objects import CRD, Key
from reconciler.render.interface import Request
from reconciler.render.pipeline import render
from reconciler.report.wording import counted
from reconciler.settings.schema import App
from reconciler.source.identity import locate

# Folder names that say nothing about the app.
_GENERIC = ENVIRONMENTS | {"deploy", "k8s", "kubernetes", "manifests", "apps", "charts", "base"}


@dataclass(frozen=True)
class Proposal:
    app: App
    keys: frozenset[Key] = frozenset()
    # The namespaces and kinds that it brings, for others to use.
    brings: frozenset[str | tuple[str, str]] = frozenset()
    doubt: str = ""

    @property
    def summary(self) -> str:
        return counted(len(self.keys), "object")


def propose(root: Path, given: App) -> list[Proposal]:
    folders = app_folders(root, given)
    if not folders:
        raise ReconcilerError(
            f"{given.repo} holds no manifests, kustomizations or charts",
            remedy="Give the repo or folder that does. Hidden folders need --path.",
        )
    project = _label(locate(given.repo).repo.rpartition("/")[2])
    starts = [(root / path).resolve() for path in given.path]
    proposals: dict[str, Proposal] = {}
    for folder, apart in folders.items():
        start = max((s for s in starts if folder.is_relative_to(s)), default=root)
        own = folder.relative_to(start) if folder != start else Path(folder.relative_to(root).name)
        app = replace(
            given,
            name=_free_name(own, project, proposals),
            path=(folder.relative_to(root).as_posix(),),
            exclude=tuple(_pattern(other.relative_to(folder)) for other in apart),
        )
        if is_aside(folder, start):
            proposals[app.name] = Proposal(app, doubt="it looks like a test or an example")
        else:
            proposals[app.name] = _rendered(root, app, project)
    return _with_dependencies(_without_rivals(list(proposals.values())))


def _label(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))[:48].strip("-") or "app"


def _free_name(path: Path, project: str, taken: dict[str, Proposal]) -> str:
    stem = _label("-".join(p for p in path.parts if p.lower() not in _GENERIC) or project)
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if name not in taken)


def _pattern(path: Path) -> str:
    return "/" + re.sub(r"[\\*?\[]", r"\\\g<0>", path.as_posix())


def _rendered(root: Path, app: App, project: str) -> Proposal:
    """The namespace is always written out: the default one differs between a desk and a pod."""
    chosen, app = app.namespace, replace(app, namespace=app.namespace or project)
    try:
        bodies = [manifest.body for manifest in render(Request(root, app)).manifests]
    except ReconcilerError as error:
        return Proposal(app, doubt=f"it does not render yet: {error.problems[0]}")
    keys = frozenset(map(Key.of, bodies))
    namespaces = {key.name for key in keys if key.group_kind == ("", "Namespace")}
    named = namespaces | {key.namespace for key in keys if key.namespace}
    if len(named) == 1 and not chosen:
        app = replace(app, namespace=named.pop())
    kinds = {
        (str(dig(body, "spec", "group")), str(dig(body, "spec", "names", "kind")))
        for body in bodies
        if body["kind"] == CRD[1]
    }
    doubt = "" if keys else "it renders no objects"
    return Proposal(app, keys, frozenset([*namespaces, *kinds]), doubt)


def _without_rivals(proposals: list[Proposal]) -> list[Proposal]:
    """Which environment belongs in the cluster at hand is not for us to guess."""
    holders = Counter(key for proposal in proposals for key in proposal.keys)
    environments = {_environment(proposal) for proposal in proposals}
    choices = Counter(folder.parent for folder in environments if folder)

    def doubt(proposal: Proposal) -> str:
        if (folder := _environment(proposal)) and choices[folder.parent] > 1:
            return f"it is in one of several environments in {folder.parent}"
        shared = min((key for key in proposal.keys if holders[key] > 1), default=None)
        return f"another app holds {shared} too" if shared else ""

    return [replace(proposal, doubt=proposal.doubt or doubt(proposal)) for proposal in proposals]


def _environment(proposal: Proposal) -> Path | None:
    path = Path(proposal.app.path[0])
    return next((p for p in (path, *path.parents) if p.parent.name.lower() in ENVIRONMENTS), None)


def _with_dependencies(proposals: list[Proposal]) -> list[Proposal]:
    """An app comes after those that bring its namespaces and kinds, unless that makes a cycle."""
    providers = {thing: p.app.name for p in proposals if not p.doubt for thing in p.brings}
    after: dict[str, set[str]] = {}
    waiting: dict[str, list[str]] = defaultdict(list)
    for proposal in proposals:
        name, keys = proposal.app.name, proposal.keys
        uses: set[str | tuple[str, str]] = {
            *(key.namespace for key in keys),
            *(key.group_kind for key in keys),
        }
        after[name] = {providers[thing] for thing in uses & providers.keys()} - _behind(
            name, waiting
        )
        for other in after[name]:
            waiting[other].append(name)
    return [
        replace(p, app=replace(p.app, depends_on=tuple(sorted(after[p.app.name]))))
        for p in proposals
    ]


def _behind(name: str, waiting: dict[str, list[str]]) -> set[str]:
    """The app, and all that wait for it, however indirectly."""
    found: set[str] = set()
    latest = {name}
    while latest:
        found |= latest
        latest = {later for app in latest for later in waiting[app]} - found
    return found
