"""Users' own health rules, in CEL. Imported only when there is one: cel-python is slow to load."""

from typing import Any

import celpy
from celpy.adapter import json_to_cel
from celpy.celparser import CELParseError
from celpy.celtypes import BoolType
from celpy.evaluation import base_functions

from reconciler.health.status import degraded, progressing, text
from reconciler.model.errors import ReconcilerError, suggest
from reconciler.model.health import Health, Verdict
from reconciler.model.objects import Obj
from reconciler.settings.schema import HealthRule

# The first that is true decides.
_ORDER = (Health.SUSPENDED, Health.DEGRADED, Health.PROGRESSING, Health.HEALTHY)
_MACROS = ("has", "dyn", "all", "exists", "exists_one", "filter", "map", "reduce", "min")
_FUNCTIONS = sorted({*_MACROS, *filter(str.isidentifier, base_functions)})


class CompiledRule:
    def __init__(self, rule: HealthRule) -> None:
        """Raises ReconcilerError for an expression that could never be evaluated."""
        self._kind = rule.kind
        self._programs = {
            name: _compile(source, f"health rule for {rule.kind}: {name}")
            for name in (*map(str, _ORDER), "message")
            if (source := getattr(rule, name)) is not None
        }

    def __call__(self, obj: Obj) -> Verdict:
        try:
            variables = _variables(obj)
        except (ValueError, TypeError, RecursionError):
            return degraded("the object holds a value that CEL cannot represent")
        # A Secret's fields must not get into a message.
        said = "" if obj.get("kind") == "Secret" else text(self._evaluate("message", variables))
        for health in _ORDER:
            result = self._evaluate(health, variables)
            if result is not None and not isinstance(result, BoolType | bool):
                return degraded(
                    f"health rule for {self._kind}: {health} gives neither true nor false;"
                    " check the types that it compares"
                )
            if result:
                return Verdict(health, said or f"the rule's {health} expression is true")
        return progressing(said or "the rule's healthy expression is not true yet")

    def _evaluate(self, name: str, variables: dict[str, Any]) -> object:
        """None where a field is missing. An error is returned, never shown: it quotes values."""
        if name not in self._programs:
            return None
        try:
            return self._programs[name].evaluate(variables)
        except Exception as error:  # cel-python lets some of Python's own errors through.
            return None if _is_about_absence(error) else error


def _is_about_absence(error: Exception) -> bool:
    said = " ".join(map(str, error.args))
    # An operator that is handed such an error reports it as an operand of type CELEvalError.
    marks = ("KeyError", "IndexError", "NoneType", "CELEvalError", "no such member", "undeclared")
    return any(mark in said for mark in marks)


def _variables(obj: Obj) -> dict[str, Any]:
    whole: Any = json_to_cel(_without_nulls(obj))
    fields = {str(name): value for name, value in whole.items() if str(name).isidentifier()}
    return {**fields, "self": whole, "object": whole}


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_nulls(item) for name, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def _compile(source: str, where: str) -> celpy.Runner:
    environment = celpy.Environment()
    try:
        tree = environment.compile(source)
    except CELParseError as error:
        place = f" at line {error.line}, column {error.column}" if error.line else ""
        raise ReconcilerError(
            f"{where}: {source!r} is not valid CEL{place}",
            remedy="Write an expression such as status.phase == 'Ready'.",
        ) from None
    # Left until evaluation, an unknown function would look like a missing field for ever.
    for node in tree.iter_subtrees():
        position = {"ident_arg": 0, "member_dot_arg": 1}.get(node.data)
        if position is not None and (name := str(node.children[position])) not in _FUNCTIONS:
            raise ReconcilerError(
                f"{where}: there is no function {name!r}", remedy=suggest(name, _FUNCTIONS)
            )
    return environment.program(tree)
