"""The `reconciler.dev/` annotations of one object, parsed. A misspelt name or value is an error."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, TypeVar

from reconciler.model.durations import parse_duration
from reconciler.model.errors import ReconcilerError, suggest
from reconciler.model.fields import dig, parse_path
from reconciler.model.objects import FieldPath, Key, Manifest

PREFIX = "reconciler.dev/"
INSTRUCTION_API = "reconciler.dev/v1"

# Written by the reconciler. They come back in manifests that were exported from a cluster.
APP_LABEL = PREFIX + "app"
OWNER_ANNOTATION = PREFIX + "owner"
STOPPED_ANNOTATION = PREFIX + "replicas-before-stop"


class State(StrEnum):
    PRESENT = "present"
    LATEST = "latest"
    RELOADED = "reloaded"
    STOPPED = "stopped"
    ABSENT = "absent"
    EXISTS = "exists"
    ONCE = "once"


class Strategy(StrEnum):
    APPLY = "apply"
    STRATEGIC_MERGE = "strategic-merge"
    MERGE = "merge"
    JSON = "json"
    REPLACE = "replace"


@dataclass(frozen=True, slots=True)
class Condition:
    """A status condition to wait for, in place of the kind's own health rule."""

    type: str
    status: str = "True"
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Options:
    state: State = State.PRESENT
    strategy: tuple[Strategy, ...] = (Strategy.APPLY,)
    recreate: bool = False
    prune: bool = True
    ignore: tuple[FieldPath, ...] = ()
    append_hash: bool = False
    wave: int = 0
    wait: bool = True
    wait_timeout: float = 120
    wait_for: Condition | None = None
    process: bool = True
    # Only a translated object has these. With the first, fields that a person added are no drift.
    keep_additions: bool = False
    self_heal: bool = True


_Choice = TypeVar("_Choice", bound=StrEnum)


def _choice(choices: type[_Choice], text: str, *also: str) -> _Choice:
    if text.lower() not in list(choices):
        raise ValueError(f"{text!r} is not known. {suggest(text, [*map(str, choices), *also])}")
    return choices(text.lower())


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.replace("\n", ",").split(",") if item.strip()]


def parse_strategy(text: str) -> tuple[Strategy, ...]:
    found: list[Strategy] = []
    for item in _items(text) or [text]:
        if item.lower() == "patch":
            found += [Strategy.STRATEGIC_MERGE, Strategy.MERGE]
        else:
            found.append(_choice(Strategy, item, "patch"))
    if len(found) > 1 and Strategy.APPLY in found:
        raise ValueError("'apply' cannot be in a list of strategies")
    return tuple(found)


def parse_condition(text: str) -> Condition:
    pairs = [item.partition("=") for item in _items(text)]
    parts = {name.strip().lower(): value.strip() for name, _, value in pairs}
    if not parts.get("type") or parts.keys() - {"type", "status", "reason"}:
        raise ValueError(f"{text!r} is not of the form type=Ready[,status=True][,reason=Why]")
    status = parts.get("status", "True").capitalize()
    if status not in ("True", "False", "Unknown"):
        raise ValueError(f"status must be True, False or Unknown, not {status!r}")
    return Condition(parts["type"], status, parts.get("reason", ""))


def _flag(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError(f'must be "true" or "false", not {text!r}')
    return text.lower() == "true"


def _integer(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise ValueError(f"must be a whole number, not {text!r}") from None


_PARSERS: dict[str, Callable[[str], Any]] = {
    "state": lambda text: _choice(State, text),
    "strategy": parse_strategy,
    "recreate": _flag,
    "prune": _flag,
    "ignore": lambda text: tuple(map(parse_path, _items(text))),
    "append-hash": _flag,
    "wave": _integer,
    "wait": _flag,
    "wait-timeout": parse_duration,
    "wait-for": parse_condition,
    "process": _flag,
}


def options_of(manifest: Manifest, defaults: Options) -> Options:
    """The app's defaults, overridden by the object's annotations."""
    annotations = dig(manifest.body, "metadata", "annotations")
    given = dict(manifest.options)
    for name, value in annotations.items() if isinstance(annotations, dict) else ():
        if not name.lower().startswith(PREFIX) or name in (OWNER_ANNOTATION, STOPPED_ANNOTATION):
            continue
        short = name.removeprefix(PREFIX)
        if short not in _PARSERS:
            remedy = suggest(name[len(PREFIX) :], list(_PARSERS))
            raise _refusal(manifest, f"unknown annotation {name}", remedy)
        try:
            given[short.replace("-", "_")] = _PARSERS[short](str(value).strip())
        except ValueError as error:
            raise _refusal(manifest, f"annotation {name}: {error}") from None
    return replace(defaults, **given) if given else defaults


def _refusal(manifest: Manifest, message: str, remedy: str = "") -> ReconcilerError:
    return ReconcilerError(message, manifest.origin, Key.of(manifest.body), remedy)
