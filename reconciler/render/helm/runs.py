"""The runs of helm that make one render: the real one, and those it is compared with.

A chart with no random function, given no secret, is run once.
"""

import time
from dataclasses import replace

from reconciler.model.errors import ReconcilerError
from reconciler.render.helm import chance
from reconciler.render.helm.charts import Chart, pack
from reconciler.render.helm.lookups import Lookups
from reconciler.render.helm.marks import (
    Marks,
    mark_secret_keys,
    marked,
    random_fields,
    secret_fields,
)
from reconciler.render.helm.output import Objects
from reconciler.render.helm.template import Input, Target, Template
from reconciler.render.helm.values import Values
from reconciler.render.interface import ClusterView, Rendered
from reconciler.render.secret_fields import telling


class Runs:
    def __init__(
        self, chart: Chart, target: Target, values: Values, view: ClusterView | None
    ) -> None:
        self.lookups = Lookups(view)
        self._chart, self._target, self._values = chart, target, values
        self._template = Template(chart, target)
        self._real = Input(pack(chart.files), values.real, self.lookups.real)

    def render(self) -> Rendered:
        values, lookups = self._values, self.lookups
        try:
            objects = self._template.render(self._real)
            repeats = self._repeats()
        except ReconcilerError as error:
            raise self._safe_to_show(error) from None
        random = random_fields(objects, repeats)
        other_values = replace(self._real, values=values.disguised, answer=lookups.known)
        other_cluster = replace(self._real, answer=lookups.disguised)
        by_values = self._disguised(other_values) if values.decrypted else objects
        by_cluster = self._disguised(other_cluster) if any(lookups.found()) else objects
        marks = Marks(
            random,
            secret_fields(objects, by_values, random),
            secret_fields(objects, by_cluster, random),
        )
        made = marked(objects, marks, lookups.by_name(), self._target.namespace)
        secrets = set(telling((*values.decrypted, *lookups.secrets())))
        for twins in (each for each in (by_values, by_cluster) if each is not objects):
            sources = [*self._chart.files.values(), repr(values.disguised).encode()]
            secrets |= mark_secret_keys(made, twins, sources)
        return Rendered(
            tuple(made.values()),
            secrets=frozenset(secrets),
            repeatable=not lookups.answers and not any(random.values()),
        )

    def _repeats(self) -> list[Objects]:
        files, values = self._chart.files, repr(self._values.real).encode()
        if not (count := chance.extra_runs(files, values)):
            return []
        if chance.needs_real_time(files, values):
            time.sleep(1)
        later = replace(self._real, archive=pack(chance.later(files)))
        return [self._template.render(later) for _ in range(count)]

    def _disguised(self, given: Input) -> Objects:
        """Nothing where the chart fails on the stand-ins, which makes every field secret."""
        try:
            return self._template.render(replace(given, flags=("--skip-schema-validation",)))
        except ReconcilerError:
            return {}

    def _safe_to_show(self, error: ReconcilerError) -> ReconcilerError:
        """A message holds no secret if stand-ins for the secrets give the same one."""
        if error is self.lookups.failure or not (
            self._values.decrypted or any(self.lookups.found())
        ):
            return error
        try:
            self._template.render(
                Input(self._real.archive, self._values.disguised, self.lookups.disguised)
            )
        except ReconcilerError as other:
            if other.problems == error.problems:
                return error
        origin = error.problems[0].origin or self._chart.origin
        return ReconcilerError(
            "the chart fails, and the message may hold a decrypted or looked-up value",
            origin,
            remedy="Run `helm template` with the same values to see it.",
        )
