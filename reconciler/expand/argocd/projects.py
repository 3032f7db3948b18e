"""An AppProject's limits on its Applications, which hold here as they do in Argo CD."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from reconciler.expand import kinds
from reconciler.expand.argocd.repositories import plain_url
from reconciler.expand.fields import ANY, DURATION, UNSUPPORTED, required, same, spec_of
from reconciler.expand.globs import glob_matches
from reconciler.expand.pool import Scope
from reconciler.model.durations import parse_duration
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig
from reconciler.model.objects import CRD, Key, Manifest, Obj
from reconciler.render.interface import Rendered, Request
from reconciler.render.problems import Problems
from reconciler.settings.cron import cron_times
from reconciler.settings.schema import Window

IN_CLUSTER = {"server": "https://kubernetes.default.svc", "name": "in-cluster"}
_KINDS = [same(str, "group kind name")]
_WINDOW = {
    "kind": ("allow", "deny"),
    "duration": DURATION,
    **same(str, "schedule timeZone description"),
    **same([str], "applications namespaces clusters"),
    **same(bool, "manualSync syncOverrun andOperator"),
}
_SPEC = {
    # Who may use Argo CD's own API, and what it shows.
    **same(ANY, "description roles orphanedResources sourceNamespaces"),
    **same(UNSUPPORTED, "signatureKeys sourceIntegrity destinationServiceAccounts"),
    **same(_KINDS, "clusterResourceWhitelist clusterResourceBlacklist"),
    **same(_KINDS, "namespaceResourceWhitelist namespaceResourceBlacklist"),
    "permitOnlyProjectScopedClusters": UNSUPPORTED,
    "sourceRepos": [str],
    "destinations": [same(str, "server name namespace")],
    "syncWindows": [_WINDOW],
}


def project_of(name: str, scope: Scope) -> "Project | None":
    """None for a default project that nobody has defined, which allows everything."""
    holder = scope.definition.holder
    for namespace in dict.fromkeys(("argocd", scope.key.namespace)):
        if found := scope.pool.find(Key(*kinds.PROJECT, namespace, name), holder):
            with scope.reading(found):
                return Project(name, namespace, spec_of(found.manifest.body, _SPEC))
    if name != "default":
        remedy = "Add the AppProject to the repo, so that its limits hold."
        raise ReconcilerError(f"its project {name} is not defined", remedy=remedy)
    return None


def _like(pattern: str, text: str) -> bool:
    return glob_matches(pattern, text, across_folders=True)


def _permits(patterns: list[str], text: str, allows: Callable[[str, str], bool] = _like) -> bool:
    """One pattern must allow it, and none that starts with `!` may name it."""
    denied = any(_like(p[1:], text) for p in patterns if p.startswith("!"))
    return not denied and any(p.startswith("!") or allows(p, text) for p in patterns)


def _allows_url(pattern: str, url: str) -> bool:
    """A star stops at a slash, or `https://*.example.com/*` would allow a path on any host."""
    return pattern == "*" or glob_matches(pattern, url)


@dataclass(frozen=True)
class Project:
    name: str
    trusted_namespace: str
    spec: Obj

    def check(self, rendered: Rendered, request: Request) -> None:
        """Only a cluster can say which kinds have a namespace."""
        if request.view is None:
            return
        defined = {
            (str(dig(m.body, "spec", "group")), str(dig(m.body, "spec", "names", "kind")))
            for m in rendered.manifests
            if Key.of(m.body).group_kind == CRD and dig(m.body, "spec", "scope") == "Cluster"
        }
        without = {*defined, *request.view.cluster_kinds()}
        problems = Problems()
        for manifest in rendered.manifests:
            key = Key.of(manifest.body)
            namespace = key.namespace or request.app.namespace or ""
            with problems:
                self._check_object(manifest, "" if key.group_kind in without else namespace)
        problems.check()

    def check_source(self, url: str) -> None:
        patterns = [plain_url(each) for each in self.spec.get("sourceRepos", ())]
        if not _permits(patterns, plain_url(url), _allows_url):
            raise ReconcilerError(f"the project {self.name} does not allow its source")

    def allows_namespace(self, namespace: str) -> bool:
        here = [
            each.get("namespace", "")
            for each in self.spec.get("destinations", ())
            if any(each.get(f) and _permits([each[f]], value) for f, value in IN_CLUSTER.items())
        ]
        return _permits(here, namespace)

    def _check_object(self, manifest: Manifest, namespace: str) -> None:
        """`namespace` is empty for a kind that has none."""
        key = Key.of(manifest.body)
        if not self._allows_kind(key, namespace):
            message = f"is not allowed by the project {self.name}"
            raise ReconcilerError(message, manifest.origin, key)
        if namespace and not self.allows_namespace(namespace):
            message = f"is in a namespace that the project {self.name} does not allow"
            raise ReconcilerError(message, manifest.origin, key)

    def may_read(self, key: Key) -> bool:
        in_reach = not key.namespace or self.allows_namespace(key.namespace)
        return in_reach and self._allows_kind(key, key.namespace)

    def _allows_kind(self, key: Key, namespace: str) -> bool:
        scope = "namespace" if namespace else "cluster"
        allowed, denied = (self.spec.get(f"{scope}Resource{c}list") for c in ("White", "Black"))

        def named(rules: list[Obj] | None) -> bool:
            return any(
                _like(rule.get("group", ""), key.group)
                and _like(rule.get("kind", ""), key.kind)
                and _like(rule.get("name") or "*", key.name)
                for rule in rules or ()
            )

        return not named(denied) and (named(allowed) or bool(namespace and allowed is None))

    def windows(self, application: str, namespace: str) -> tuple[Window, ...]:
        actual = {"applications": [application], "namespaces": [namespace]}
        actual["clusters"] = list(IN_CLUSTER.values())
        found = []
        for window in self.spec.get("syncWindows", ()):
            hits = [
                any(_like(pattern, value) for pattern in window[field] for value in values)
                for field, values in actual.items()
                if window.get(field)
            ]
            if hits and (all if window.get("andOperator") else any)(hits):
                found.append(self._window(window, f"{self.name}/{namespace}/{application}"))
        return tuple(found)

    def _window(self, window: Obj, by: str) -> Window:
        schedule, duration, kind = (
            required(window, f, within="syncWindows") for f in ("schedule", "duration", "kind")
        )
        zone = window.get("timeZone") or "UTC"
        try:
            ZoneInfo(zone)
            cron_times(schedule, datetime.now(UTC))
        except (KeyError, OSError, ValueError):
            message = f"a sync window of the project {self.name} has a bad schedule or timeZone"
            raise ReconcilerError(message) from None
        return Window(schedule, parse_duration(duration), kind, zone, by)
