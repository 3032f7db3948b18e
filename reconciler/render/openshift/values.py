"""The value of each parameter of an instance: given, default, stored, recovered or newly drawn."""

import json
from collections.abc import Iterable
from itertools import chain

from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.objects import Obj
from reconciler.render.interface import Request
from reconciler.render.openshift import documents, recovery
from reconciler.render.openshift.expression import Expression, parse_expression
from reconciler.render.openshift.generated import Ledger, storage_key
from reconciler.render.openshift.instances import Instance
from reconciler.render.openshift.predecessors import Predecessors
from reconciler.render.openshift.substitution import check_growth, references
from reconciler.render.openshift.template import Parameter, identity
from reconciler.render.shape import check_shape


def fixed_values(instance: Instance) -> tuple[dict[str, str], dict[str, Expression]]:
    """The values that the repo settles, and the expressions of the others. Raises ValueError."""
    template = instance.template
    values, expressions, missing = {}, {}, []
    for name, parameter in template.parameters.items():
        # As with oc, a value that is given turns generation off even when it is empty.
        value = instance.given.get(name, parameter.value)
        if not value and parameter.generate and name not in instance.given:
            expression = _expression(name, parameter)
            if expression.is_random:
                expressions[name] = expression
                continue
            value = expression.draw()
        values[name] = value
        needed = instance.state != "absent" or name in template.used_in_names
        missing += [name] if parameter.required and needed and not value else []
    if missing:
        raise ValueError(f"no value for required {', '.join(missing)}. {_how_to_give(instance)}")
    sizes = values | {name: "x" * len(each.positions) for name, each in expressions.items()}
    check_growth([[body, template.labels] for body in template.objects.values()], sizes)
    return values, {name: each for name, each in expressions.items() if name in template.used}


def _expression(name: str, parameter: Parameter) -> Expression:
    try:
        if parameter.generate != "expression":
            raise ValueError(f"generate must be 'expression', not {parameter.generate!r}")
        return parse_expression(parameter.expression)
    except ValueError as error:
        raise ValueError(f"parameter {name}: {error}") from None


def _how_to_give(instance: Instance) -> str:
    if instance.document is instance.template.source:
        return "Set it in a .env file named after the Template's, in `parameters` or with -p."
    return "Set it in spec.parameters or spec.parameterFile."


class Generator:
    """Settles the generated parameters of one instance."""

    def __init__(self, instance: Instance, request: Request, ledger: Ledger, unique: bool) -> None:
        """`unique` says that no other instance of the render has the same kind and name."""
        self._instance, self._request, self._ledger = instance, request, ledger
        self._unique = unique
        self._namespace = instance.namespace or documents.default_namespace(request)
        self._live = Predecessors(request.view, request.app) if request.view else None

    def settle(self, values: dict[str, str], expressions: dict[str, Expression]) -> dict[str, str]:
        """Leaves out what an absent instance never had. Raises ValueError."""
        self._supersede(values)
        if not expressions:
            return {}
        keys = self._keys(values, expressions)
        stored = self._ledger.stored
        found = {name: stored[key] for name, key in keys.items() if key in stored}
        absent = self._instance.state == "absent"
        needed = self._instance.template.used_in_names if absent else expressions
        evidence = self._recover(values, expressions, found) if set(needed) - set(found) else {}
        for name in [name for name in expressions if name not in found]:
            if self._unique and (earlier := self._ledger.stored_for_another_holder(keys[name])):
                found[name] = earlier
            elif not absent:
                self._check_nothing_is_lost(name, evidence.get(name, recovery.Evidence()))
                found[name] = expressions[name].draw()
        self._note(keys, found)
        return found

    def _supersede(self, values: dict[str, str]) -> None:
        parameters = self._instance.template.parameters
        given = [name for name, value in values.items() if value and parameters[name].generate]
        if given and self._instance.state == "present":
            for name, key in self._keys(values, given).items():
                self._ledger.supersede(key, values[name], any_holder=self._unique)

    def _note(self, keys: dict[str, str], found: dict[str, str]) -> None:
        if self._instance.state == "rendered":
            self._ledger.secrets.update(found.values())
            self._ledger.repeatable = False
            return
        # An absent instance keeps its values too: a volume whose removal is held still needs them.
        for name, value in found.items():
            if self._instance.state == "present" and keys[name] in self._ledger.generated:
                raise ValueError("another instance has the same name and objects. Rename one.")
            self._ledger.keep(keys[name], value)

    def _keys(self, values: dict[str, str], names: Iterable[str]) -> dict[str, str]:
        template = self._instance.template
        holders: dict[str, list[tuple[bool, str]]] = {}
        for place, written in template.objects.items():
            body = identity(template.body(place, values))
            holder = json.dumps(
                [body["kind"], {"namespace": self._namespace} | body["metadata"]], sort_keys=True
            )
            for _, name in references([written, template.labels]):
                holders.setdefault(name, []).append((body["kind"] != "Secret", holder))
        title = self._instance.title
        return {n: storage_key(n, title, min(holders[n])[1]) for n in names if n in holders}

    def _recover(
        self, values: dict[str, str], expressions: dict[str, Expression], found: dict[str, str]
    ) -> dict[str, recovery.Evidence]:
        """Adds to `found`. One value may reveal another, or an object's name, so this repeats."""
        template = self._instance.template
        while self._live and (unknown := {n: e for n, e in expressions.items() if n not in found}):
            marked = values | found | {name: recovery.marker(name) for name in unknown}
            objects = (template.body(place, marked) for place in template.objects)
            holders = (body for body in objects if recovery.marked_fields(body, unknown))
            evidence = recovery.gather(chain.from_iterable(map(self._with_live, holders)), unknown)
            agreed = {
                name: next(iter(each.places_by_value))
                for name, each in evidence.items()
                if len(each.places_by_value) == 1
            }
            if not agreed:
                return evidence
            found |= agreed
        return {}

    def _with_live(self, body: Obj) -> list[tuple[Obj, Obj]]:
        try:
            check_shape(body, self._instance.document.origin)
        except ReconcilerError:
            return []  # It is reported later, with its place in the Template.
        manifest = self._instance.placed(body)
        if documents.is_instruction(manifest, "Router"):
            from reconciler.render.router.expand import as_it_runs

            return [(manifest.body, as_it_runs(manifest, self._request))]
        return self._live.of(manifest) if self._live else []

    def _check_nothing_is_lost(self, name: str, evidence: recovery.Evidence) -> None:
        remedy = f"Give {name} the value that is in use. {_how_to_give(self._instance)}"
        if evidence.places_by_value:
            places = " and ".join(evidence.places_by_value.values())
            raise self._refusal(f"{places} hold different values for {name}", remedy)
        for place, app in evidence.unreadable.items():
            if not app or app != self._request.app.name:
                message = f"{place} may hold a value for {name} that cannot be read back"
                raise self._refusal(f"{message}, and a new one would replace it", remedy)
            # This app wrote the old text, so the Template has only now gained the parameter.
            message = f"{self._instance.title}: {place} gets a newly generated value for {name}"
            self._ledger.warnings.append(Problem(message, self._instance.document.origin))

    def _refusal(self, message: str, remedy: str) -> ReconcilerError:
        return documents.refusal(self._instance.document, message, remedy)
