"""Argo CD's annotations on single objects: waves, hooks and sync options."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from reconciler.expand.fields import located
from reconciler.expand.marking import left_alone, with_options
from reconciler.model.errors import Problem, ReconcilerError, suggest
from reconciler.model.fields import dig
from reconciler.model.objects import Hook, HookEvent, Key, Manifest, Obj
from reconciler.model.options import Strategy
from reconciler.render.helm.hooks import hook_of
from reconciler.render.interface import Rendered
from reconciler.render.problems import Problems

_PRE = frozenset({HookEvent.PRE_INSTALL, HookEvent.PRE_UPGRADE})
_POST = frozenset({HookEvent.POST_INSTALL, HookEvent.POST_UPGRADE})
_PHASES = {"PreSync": _PRE, "Sync": _PRE, "PostSync": _POST}
FINALIZER = "resources-finalizer.argocd.argoproj.io"
_WAVE = "argocd.argoproj.io/sync-wave"
_NO_DELETE = frozenset({"prune=false", "delete=false"})
_NEVER_RUN = ("SyncFail", "PreDelete", "PostDelete")
_EFFECTS: dict[str, dict[str, Any]] = {
    "Prune=false": {"prune": False},
    "Replace=true": {"strategy": (Strategy.REPLACE,)},
    "Force=true": {"recreate": True},
}
# The planner reads the first three on the live object. The others ask for what is always so here,
# or tune how Argo CD sends its writes.
_WITHOUT_EFFECT = """
    Prune=confirm Delete=false Delete=confirm Prune=true Delete=true Replace=false Force=false
    PrunePropagationPolicy=foreground PrunePropagationPolicy=background
"""
_SWITCHES = """
    CreateNamespace PruneLast ServerSideApply Validate SkipDryRunOnMissingResource
    ApplyOutOfSyncOnly RespectIgnoreDifferences FailOnSharedResource ClientSideApplyMigration
"""
_KNOWN = [
    *_EFFECTS,
    *_WITHOUT_EFFECT.split(),
    *(f"{name}={value}" for name in _SWITCHES.split() for value in ("true", "false")),
]


def sync_options(words: list[str]) -> dict[str, Any]:
    """Our options of the same meaning."""
    options: dict[str, Any] = {}
    by_lower = {known.lower(): known for known in _KNOWN}
    for word in words:
        if word.lower() not in by_lower:
            message = f"the sync option {word} is not supported"
            raise ReconcilerError(message, remedy=suggest(word, _KNOWN))
        options |= _EFFECTS.get(by_lower[word.lower()], {})
    return options


def _words(body: Obj, name: str) -> list[str]:
    text = str(dig(body, "metadata", "annotations", f"argocd.argoproj.io/{name}") or "")
    return [word.strip() for word in text.split(",") if word.strip()]


def is_kept(body: Obj) -> bool:
    return not _NO_DELETE.isdisjoint(map(str.lower, _words(body, "sync-options")))


def is_skipped(body: Obj) -> bool:
    return "Skip" in _words(body, "hook")


def _number(body: Obj, annotation: str) -> int | None:
    text = str(dig(body, "metadata", "annotations", annotation)).strip()
    return int(text) if re.fullmatch(r"[-+]?[0-9]{1,18}", text) else None


def wave_of(body: Obj) -> int:
    """As in Argo CD, Helm's weight stands in for a wave that is missing or no number."""
    wave = _number(body, _WAVE)
    return (_number(body, "helm.sh/hook-weight") or 0) if wave is None else wave


def warnings_of(manifest: Manifest) -> Iterator[Problem]:
    body = manifest.body
    messages = [
        f"is a {phase} hook, and those are never run"
        for phase in _words(body, "hook")
        if phase in _NEVER_RUN
    ]
    if _words(body, "sync-wave") and _number(body, _WAVE) is None:
        messages.append(f"has a sync-wave that is no whole number, so its wave is {wave_of(body)}")
    return (Problem(message, manifest.origin, Key.of(body)) for message in messages)


def translated(rendered: Rendered, name: str) -> Rendered:
    """The app's objects form one release, so its hooks run whenever any of them changes in Git."""
    problems, manifests = Problems(), []
    for manifest in rendered.manifests:
        with problems, located(manifest.origin, Key.of(manifest.body)):
            manifests.append(replace(_translated(manifest), release=manifest.release or name))
    problems.check()
    return replace(rendered, manifests=tuple(manifests))


def _translated(manifest: Manifest) -> Manifest:
    body = manifest.body
    manifest = with_options(manifest, **sync_options(_words(body, "sync-options")))
    wave = wave_of(body)
    if not (phases := _words(body, "hook")):
        return with_options(manifest, wave=wave) if wave else manifest
    known = [*_PHASES, *_NEVER_RUN, "Skip"]
    if odd := [phase for phase in phases if phase not in known]:
        raise ReconcilerError(f"the hook {odd[0]} is not known", remedy=suggest(odd[0], known))
    events = frozenset(event for phase in phases for event in _PHASES.get(phase, ()))
    if "Skip" in phases or not events:
        return left_alone(manifest)
    if "Sync" in phases and len(_PHASES.keys() & phases) > 1:
        raise ReconcilerError("a hook for Sync and for another phase at once is not supported")
    hook = Hook(events, wave, *_policies(body), in_wave="Sync" in phases)
    return replace(with_options(manifest, wave=wave) if hook.in_wave else manifest, hook=hook)


def _policies(body: Obj) -> tuple[bool, bool, bool]:
    known = ["BeforeHookCreation", "HookSucceeded", "HookFailed"]
    policies = _words(body, "hook-delete-policy") or known[:1]
    if odd := [policy for policy in policies if policy not in known]:
        raise ReconcilerError(f"the policy {odd[0]} is not known", remedy=suggest(odd[0], known))
    return known[0] in policies, known[1] in policies, known[2] in policies


def on_every_sync(manifest: Manifest) -> Manifest:
    """Argo CD tells no install from an upgrade, and reads Helm's hooks in any manifest."""
    if not (hook := hook_of(manifest.body)):
        return manifest
    events = frozenset(event for phase in (_PRE, _POST) if phase & hook.events for event in phase)
    return replace(manifest, hook=replace(hook, events=events, weight=wave_of(manifest.body)))
