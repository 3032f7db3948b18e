"""What went wrong, as data: every failure that a user can cause is a Problem, never a traceback."""

from dataclasses import dataclass

from reconciler.model.objects import Key, Origin

# A message that starts like this reads as a sentence about its object.
_PREDICATES = ("is ", "was ", "has ", "belongs ", "cannot be ")


@dataclass(frozen=True, slots=True)
class Problem:
    message: str
    origin: Origin | None = None
    key: Key | None = None
    remedy: str = ""

    def __str__(self) -> str:
        sentence = self.key and self.message.startswith(_PREDICATES)
        parts = (f"{self.key} {self.message}",) if sentence else (self.key, self.message)
        text = ": ".join(str(part) for part in (self.origin, *parts) if part)
        return f"{text.rstrip('.')}. {self.remedy}" if self.remedy else text


class ReconcilerError(Exception):
    """One or more problems that stop the work at hand."""

    def __init__(
        self, message: str, origin: Origin | None = None, key: Key | None = None, remedy: str = ""
    ) -> None:
        super().__init__(message)
        self.problems: tuple[Problem, ...] = (Problem(message, origin, key, remedy),)

    @staticmethod
    def of(*problems: Problem) -> "ReconcilerError":
        error = ReconcilerError(problems[0].message)
        error.problems = problems
        return error

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def suggest(word: str, choices: list[str]) -> str:
    """A remedy for a misspelt word: the nearest choice, or all of them."""
    from difflib import get_close_matches

    by_lower = {choice.lower(): choice for choice in choices}
    if nearest := get_close_matches(word.lower(), by_lower, n=1):
        return f"Did you mean {by_lower[nearest[0]]!r}?"
    return f"Use one of: {', '.join(choices)}." if 0 < len(choices) <= 30 else ""
