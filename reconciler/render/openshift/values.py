"""The value of each parameter of an instance: given, default, stored, recovered or newly drawn."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain

from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.objects import Key, Obj
from reconciler.render.interface import Request
from reconciler.render.openshift import documents, recovery
from reconciler.render.openshift.expression import Expression, parse_expression
from reconciler.render.openshift.generated import Ledger, storage_key
from reconciler.render.openshift.instances import Instance
from reconciler.render.openshift.lookalikes import NewName
from reconciler.render.openshift.predecessors import Predecessors
from reconciler.render.openshift.substitution import check_growth, references
from reconciler.render.openshift.template import Parameter, identity
from reconciler.render.shape import check_shape, is_instruction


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
        raise ValueError(f"no value for required {', '.join(missing)}. {instance.how_to_give}")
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


class Generator:
    """Settles the generated parameters of one instance."""

    def __init__(
        self,
        instance: Instance,
        request: Request,
        ledger: Ledger,
        live: Predecessors | None,
        unique: bool,
    ) -> None:
        """`unique` says that no other instance of the render has the same kind and name."""
        self._instance, self._request, self._ledger = instance, request, ledger
        self._live, self._unique = live, unique
        self._namespace = instance.namespace or documents.default_namespace(request)
        self.new_names: list[NewName] = []

    def settle(self, values: dict[str, str], expressions: dict[str, Expression]) -> dict[str, str]:
        """Leaves out what an absent instance never had. Raises ValueError."""
        self._supersede(values)
        if not expressions:
            return {}
        keys = self._keys(values, expressions)
        stored = self._ledger.stored
        found = {name: stored[key] for name, key in keys.items() if key in stored}
        evidence = self._recover(values, expressions, found)
        if earlier := self._under_earlier_holders(keys, found):
            found |= earlier
            evidence = self._recover(values, expressions, found)  # One may be an object's name.
        if self._instance.state != "absent":
            drawn = {name: each for name, each in expressions.items() if name not in found}
            for name in drawn:
                self._check_nothing_is_lost(name, evidence.get(name, recovery.Evidence()))
            self.new_names = list(self._new_names(values | found, drawn))
            found |= {name: expression.draw() for name, expression in drawn.items()}
        self._note(keys, found)
        return found

    def _under_earlier_holders(self, keys: dict[str, str], found: dict[str, str]) -> dict[str, str]:
        return {
            name: value
            for name, key in keys.items()
            if self._unique
            and name not in found
            and (value := self._ledger.stored_for_another_holder(key))
        }

    def _new_names(self, known: dict[str, str], drawn: dict[str, Expression]) -> Iterator[NewName]:
        instance, template = self._instance, self._instance.template
        if instance.state == "present" and not template.used_in_names.isdisjoint(drawn):
            for body in self._marked_objects(known, drawn):
                if recovery.names_in(Key.of(body).name or "", drawn):
                    yield NewName(instance, instance.placed(body), drawn)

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
        absent = self._instance.state == "absent"
        if absent and expressions.keys() & self._instance.template.used_in_names <= found.keys():
            return {}  # Names are all that a removal needs.
        while self._live and (unknown := {n: e for n, e in expressions.items() if n not in found}):
            holders = self._marked_objects(values | found, unknown)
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

    def _marked_objects(
        self, known: dict[str, str], unknown: dict[str, Expression]
    ) -> Iterator[Obj]:
        """Those that hold an unknown value, with a marker in its place."""
        template = self._instance.template
        marked = known | {name: recovery.marker(name) for name in unknown}
        for place in template.objects:
            body = template.body(place, marked)
            try:
                check_shape(body, self._instance.document.origin)
            except ReconcilerError:
                continue  # It is reported later, with its place in the Template.
            if recovery.marked_fields(body, unknown):
                yield body

    def _with_live(self, body: Obj) -> list[tuple[Obj, Obj]]:
        manifest = self._instance.placed(body)
        if is_instruction(manifest.body, "Router"):
            from reconciler.render.router.expand import as_it_runs

            return [(manifest.body, as_it_runs(manifest, self._request))]
        return self._live.of(manifest) if self._live else []

    def _check_nothing_is_lost(self, name: str, evidence: recovery.Evidence) -> None:
        remedy = f"Give {name} the value that is in use. {self._instance.how_to_give}"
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
