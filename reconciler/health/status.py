"""Reading a status that any controller may have written: a field of the wrong type is absent."""

from dataclasses import dataclass
from typing import Any

from reconciler.model.fields import dig
from reconciler.model.health import Health, Verdict
from reconciler.model.objects import Obj

# Some controllers put a whole stack trace in a message.
_LONGEST_MESSAGE = 400


def healthy(message: str = "") -> Verdict:
    return Verdict(Health.HEALTHY, message)


def progressing(message: str) -> Verdict:
    return Verdict(Health.PROGRESSING, message)


def suspended(message: str) -> Verdict:
    return Verdict(Health.SUSPENDED, message)


def degraded(message: str, *, terminal: bool = False) -> Verdict:
    return Verdict(Health.DEGRADED, message, terminal)


def text(value: Any, *path: str) -> str:
    """The text at a path, as one printable line."""
    found = dig(value, *path)
    if not isinstance(found, str):
        return ""
    line = " ".join(
        "".join(c if c.isprintable() else " " for c in found[:_LONGEST_MESSAGE]).split()
    )
    return line + "..." if len(found) > _LONGEST_MESSAGE else line


def count(value: Any, *path: str, default: int = 0) -> int:
    found = dig(value, *path)
    return found if type(found) is int else default


def mappings(value: Any, *path: str) -> list[Obj]:
    found = dig(value, *path)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def joined(*parts: str) -> str:
    return ": ".join(part for part in parts if part)


def is_stale(obj: Obj, report: Any) -> bool:
    """Whether a status or a condition says that it describes an earlier generation."""
    observed = dig(report, "observedGeneration")
    # Argo Rollouts writes the number as text, and once wrote a hash, which tells nothing.
    if isinstance(observed, str) and observed.isdecimal() and len(observed) < 20:
        observed = int(observed)
    return type(observed) is int and observed < count(obj, "metadata", "generation")


def unobserved(obj: Obj) -> Verdict:
    generation = count(obj, "metadata", "generation")
    return progressing(f"the controller has not yet reported on generation {generation}")


@dataclass(frozen=True, slots=True)
class Reported:
    """One entry of a list of conditions."""

    type: str
    status: str
    reason: str
    message: str
    updated: str
    stale: bool

    def __str__(self) -> str:
        return joined(self.reason, self.message) or f"{self.type} is {self.status}"


def read_conditions(obj: Obj, entries: list[Obj]) -> list[Reported]:
    return [
        Reported(
            type=text(entry, "type"),
            status=_truth(entry.get("status")),
            reason=text(entry, "reason"),
            message=text(entry, "message"),
            updated=text(entry, "lastUpdateTime"),
            stale=is_stale(obj, entry),
        )
        for entry in entries
    ]


def conditions(obj: Obj) -> list[Reported]:
    return read_conditions(obj, mappings(obj, "status", "conditions"))


def find(reported: list[Reported], type_: str, status: str = "") -> Reported | None:
    """The condition of a type, if it is current and has the status. Of several, the last counts."""
    for entry in reversed(reported):
        if entry.type.lower() == type_.lower():
            return entry if not entry.stale and status in ("", entry.status) else None
    return None


def _truth(status: Any) -> str:
    word = str(status).capitalize() if isinstance(status, str | bool) else ""
    return word if word in ("True", "False") else "Unknown"
