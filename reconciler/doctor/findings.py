"""What a check gives back."""

from dataclasses import dataclass

from reconciler.model.errors import Problem


@dataclass(frozen=True)
class Finding:
    subject: str
    # What was established, when there are no errors.
    summary: str = ""
    errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
