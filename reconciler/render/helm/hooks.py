"""Helm's hook annotations."""

import re

from reconciler.model.fields import dig, with_field
from reconciler.model.objects import Hook, HookEvent, Obj
from reconciler.render.cache import digest_of


def hook_of(body: Obj) -> Hook | None:
    """A hook with no events is for a test, a delete or a rollback."""
    if dig(body, "metadata", "annotations", "helm.sh/hook") is None:
        return None
    events = _words(body, "hook")
    policies = _words(body, "hook-delete-policy")
    weight = ",".join(_words(body, "hook-weight"))
    return Hook(
        events=frozenset(event for event in HookEvent if event in events),
        weight=int(weight) if re.fullmatch(r"[-+]?\d{1,18}", weight) else 0,
        delete_before="before-hook-creation" in policies or not policies,
        delete_on_success="hook-succeeded" in policies,
        delete_on_failure="hook-failed" in policies,
    )


def named_hook(body: Obj, source: str) -> Obj:
    """In place of a generated name: one name lets the run before this one be found and deleted."""
    start, notes = (dig(body, "metadata", field) for field in ("generateName", "annotations"))
    is_hook = isinstance(notes, dict) and any(name.endswith("/hook") for name in notes)
    if not (is_hook and start) or dig(body, "metadata", "name"):
        return body
    return with_field(body, ("metadata", "name"), f"{str(start)[:58]}{digest_of(source)[:5]}")


def _words(body: Obj, name: str) -> list[str]:
    text = str(dig(body, "metadata", "annotations", f"helm.sh/{name}") or "")
    return [word.strip().lower() for word in text.split(",") if word.strip()]
