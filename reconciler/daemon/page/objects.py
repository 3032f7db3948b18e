"""The health of an app's objects, from the watches. It costs the cluster no request."""

from typing import Any

from reconciler.daemon.watches import Watches
from reconciler.engine.instance import Instance
from reconciler.engine.standing import awaits_condition
from reconciler.model.health import Health, Verdict
from reconciler.model.objects import HIDDEN, JOB, SECRET, Key
from reconciler.plan.fingerprint import Seen
from reconciler.plan.steps import secret_patterns
from reconciler.record.state import Member
from reconciler.report.as_json import key_json
from reconciler.report.secrets import Concealer

_EXISTS = Verdict(Health.HEALTHY)
_AWAITED = Verdict(Health.PROGRESSING, "no pass has seen its wait-for condition yet")
_MISSING = Verdict(Health.MISSING, "does not exist")


def verdicts(instance: Instance, watches: Watches) -> dict[Key, Verdict | None]:
    """None where no watch can tell. The messages may quote secrets."""
    found: dict[Key, Verdict | None] = {}
    for key, member in instance.members.items():
        if not watches.covers(key) or member.borrowed:
            found[key] = None
        elif sighting := watches.sighting(key):
            found[key] = sighting.verdict or _by_metadata(sighting.seen, member)
        elif key.group_kind != JOB:  # A finished Job may have removed itself.
            found[key] = _MISSING
    return found


def _by_metadata(seen: Seen, member: Member) -> Verdict | None:
    """A kind with no health rule is watched without its status; only passes see its conditions."""
    if not awaits_condition(seen):
        return _EXISTS
    return _AWAITED if member.pending else None


def objects_json(instance: Instance, found: dict[Key, Verdict | None]) -> list[dict[str, Any]]:
    concealer = _concealer(instance)
    unknown = _with_unknown_secrets(instance)

    def message(key: Key, verdict: Verdict | None) -> str:
        if verdict is None or not verdict.message:
            return ""
        if verdict in (_MISSING, _AWAITED):
            return verdict.message
        return HIDDEN if key in unknown else concealer.text(verdict.message, key)

    return [
        {
            "apiVersion": instance.members[key].api_version,
            **key_json(key),
            "health": verdict.health if verdict else None,
            "message": message(key, verdict),
        }
        for key, verdict in sorted(found.items(), key=lambda item: item[0][1:])
    ]


def _concealer(instance: Instance) -> Concealer:
    concealer = Concealer([*instance.known_secrets, *instance.memory.generated.values()])
    for key, target in instance.last_good.desired.targets.items() if instance.last_good else ():
        if key.group_kind == SECRET or target.manifest.secret_paths:
            concealer.learn(key, target.body, secret_patterns(target))
    return concealer


def _with_unknown_secrets(instance: Instance) -> set[Key]:
    """Values that this process has not rendered cannot be searched for in a message."""
    members = instance.members
    if instance.last_good is None:
        secretive = any(key.group_kind == SECRET or m.secret_paths for key, m in members.items())
        return set(members) if secretive else set()
    targets = instance.last_good.desired.targets
    return {
        key
        for key, member in members.items()
        if member.secret_paths and (key not in targets or targets[key].digest != member.digest)
    }
