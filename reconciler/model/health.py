"""How an object is doing."""

from dataclasses import dataclass
from enum import StrEnum


class Health(StrEnum):
    HEALTHY = "healthy"
    PROGRESSING = "progressing"
    DEGRADED = "degraded"
    SUSPENDED = "suspended"
    MISSING = "missing"


@dataclass(frozen=True, slots=True)
class Verdict:
    health: Health
    message: str = ""
    # A degraded object that cannot recover by itself, so that waiting longer is pointless.
    terminal: bool = False

    @property
    def settled(self) -> bool:
        """Whether a wait has succeeded. What is suspended on purpose does not hold up a pass."""
        return self.health in (Health.HEALTHY, Health.SUSPENDED)
