"""A values schema can refer to any URL or file of the host, and helm would read it."""

import json
import re
from collections.abc import Iterator

from reconciler.model.errors import Problem
from reconciler.model.fields import leaves
from reconciler.model.objects import Origin
from reconciler.render.helm.charts import SUBCHARTS, Chart

_SCHEMA = re.compile(SUBCHARTS + r"values\.schema\.json")
# The drafts that are built into helm.
_DRAFT = re.compile(
    r"https?://json-schema\.org/(?:draft-0[467]/|draft/(?:2019-09|2020-12)/)?schema#?"
)


def drop_open_schemas(chart: Chart) -> Iterator[Problem]:
    for path in [path for path in chart.files if _SCHEMA.fullmatch(path)]:
        if reason := _flaw(chart.files[path]):
            del chart.files[path]
            message = f"values are not checked against this schema, which {reason}"
            yield Problem(message, Origin(chart.place_of(path)))


def _flaw(data: bytes) -> str:
    try:
        texts = [(path[-1], value) for path, value in leaves(json.loads(data)) if path]
    except (ValueError, RecursionError):
        return "is not valid JSON"
    for key, value in texts:
        is_reference = key in ("$ref", "$dynamicRef", "$recursiveRef")
        if (is_reference and not str(value).startswith("#")) or (
            key == "$schema" and not _DRAFT.fullmatch(str(value))
        ):
            return "refers to another document"
    return ""
