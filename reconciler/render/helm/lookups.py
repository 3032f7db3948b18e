"""Answers a chart's `lookup` calls, each once, so that every run of a render sees one cluster."""

import base64
import contextlib
from collections.abc import Iterator

import orjson

from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig, leaves
from reconciler.model.objects import Obj
from reconciler.render import programs
from reconciler.render.helm import errors, template
from reconciler.render.helm.charts import pack
from reconciler.render.helm.disguise import disguise
from reconciler.render.helm.gateway import Query
from reconciler.render.interface import ClusterView

# A view gets single objects. For a list, helm runs this chart of ours against the real server.
_LIST_CHART = {
    "Chart.yaml": b"{apiVersion: v2, name: list, version: 1.0.0}",
    "templates/list.yaml": b"{{ with .Values }}# items: "
    b'{{ lookup .api_version .kind .namespace "" | toJson | b64enc }}{{ end }}',
}


class Lookups:
    def __init__(self, view: ClusterView | None) -> None:
        self._view = view
        self.answers: dict[Query, Obj | None] = {}
        self.failure: ReconcilerError | None = None

    def real(self, query: Query) -> Obj | None:
        if query not in self.answers and self._view:
            view = self._view
            try:
                self.answers[query] = view.get(*query) if query.name else _list(view, query)
            except ReconcilerError as error:
                self.failure = error
                raise
        return self.answers.get(query)

    def disguised(self, query: Query) -> Obj | None:
        """A query that is new was made from a disguised value, and means nothing to the cluster."""
        if not (found := self.answers.get(query)):
            return None
        if query.name:
            return _disguised(found)
        return {**found, "items": [_disguised(item) for item in found.get("items") or ()]}

    def known(self, query: Query) -> Obj | None:
        return self.answers.get(query)

    def found(self) -> Iterator[Obj]:
        for query, answer in self.answers.items():
            if answer:
                yield from [answer] if query.name else answer.get("items") or ()

    def by_name(self) -> list[Obj]:
        return [answer for query, answer in self.answers.items() if answer and query.name]

    def secrets(self) -> Iterator[str]:
        for found in self.found():
            for _, text in leaves(found.get("data") or {}) if found.get("kind") == "Secret" else ():
                with contextlib.suppress(ValueError):
                    yield base64.b64decode(text).decode()


def _disguised(found: Obj) -> Obj:
    """Still the same object to a template that checks which one it has."""
    fake: Obj = disguise(found)
    fake.update({key: found[key] for key in ("apiVersion", "kind") if key in found})
    for key in ("name", "namespace"):
        if value := dig(found, "metadata", key):
            fake["metadata"][key] = value
    if found.get("kind") == "Secret":
        fake["data"] = {
            key: base64.b64encode(
                disguise(base64.b64decode(text).decode("latin-1")).encode()
            ).decode()
            for key, text in (found.get("data") or {}).items()
        }
    return fake


def _list(view: ClusterView, query: Query) -> Obj | None:
    if not (kubeconfig := view.kubeconfig()):
        return None
    try:
        output = template.run("list", pack(_LIST_CHART), query._asdict(), [], None, kubeconfig)
    except programs.ProgramFailed as failure:
        reason = errors.said(failure.stderr).rpartition("error calling lookup: ")[2]
        if "could not find the requested resource" in reason:
            return None  # The chart's own CRD, which is not installed yet.
        raise ReconcilerError(f"the chart cannot look up every {query.kind}: {reason}") from None
    listing: Obj = orjson.loads(base64.b64decode(output.partition(b"# items: ")[2]))
    return listing or None
