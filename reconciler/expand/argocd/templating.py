"""Fills an ApplicationSet's templates: plain `{{name}}`, or Go templates, which helm runs."""

import base64
import re
from collections.abc import Callable
from typing import Any

from reconciler.formats.yaml_reader import read_value
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import leaves
from reconciler.model.objects import Obj
from reconciler.render import programs
from reconciler.render.helm import errors, template
from reconciler.render.helm.charts import pack

_ACTION = re.compile(r"\{\{(.*?)\}\}", re.DOTALL)
# Argo CD's one addition to Sprig that helm lacks and that most repos use.
_NORMALIZE = re.compile(r"""("[^"]*")|(?<![\w.$])normalize\b""")
_HELPERS = """{{- define "normalize" -}}
{{ regexReplaceAll "[^-a-z0-9.]" (lower .) "-" | trunc 253 | trimAll "-." }}
{{- end -}}"""
_MAIN = """rows:
{{- range $row := .Values.rows }}
- [{{ range $n := until (int $.Values.count) }}"{{ include (print $n) $row | b64enc }}",{{ end }}]
{{- else }} []
{{- end }}
"""


def normalized(name: str) -> str:
    return re.sub(r"[^-a-z0-9.]", "-", name.lower())[:253].strip("-.")


def filled(tree: Any, rows: list[Obj], *, go: bool) -> list[Any]:
    """One copy of the tree for each row of parameters."""
    texts: dict[str, None] = {}
    _mapped(tree, lambda text: texts.setdefault(text) or text)
    templates = [text for text in texts if "{{" in text]
    if go and templates and rows:
        results = _run_go(templates, rows)
    else:
        results = [[_plain(text, row) for text in templates] for row in map(flattened, rows)]
    tables = (dict(zip(templates, result, strict=True)) for result in results)
    return [_mapped(tree, lambda text, known=table: known.get(text, text)) for table in tables]  # type: ignore[misc]


def _mapped(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(key): _mapped(child, change) for key, child in value.items()}
    if isinstance(value, list):
        return [_mapped(child, change) for child in value]
    return change(value) if isinstance(value, str) else value


def flattened(row: Obj) -> dict[str, str]:
    return {
        ".".join(map(str, path)): str(leaf).lower() if isinstance(leaf, bool) else str(leaf)
        for path, leaf in leaves(row)
    }


def _plain(text: str, row: dict[str, str]) -> str:
    """What is not a parameter stays, since it may be a chart's own template."""
    return _ACTION.sub(lambda match: row.get(match[1].strip(), match[0]), text)


def _run_go(templates: list[str], rows: list[Obj]) -> list[list[str]]:
    def with_helpers(action: re.Match[str]) -> str:
        return _NORMALIZE.sub(lambda word: word[1] or 'include "normalize"', action[0])

    defined = [
        f'{{{{ define "{number}" }}}}{_ACTION.sub(with_helpers, text)}{{{{ end }}}}'
        for number, text in enumerate(templates)
    ]
    files = {
        "Chart.yaml": "apiVersion: v2\nname: template\nversion: 1.0.0\n",
        "templates/_texts.tpl": "\n".join([_HELPERS, *defined]),
        "templates/rows.yaml": _MAIN,
    }
    archive = pack({name: text.encode() for name, text in files.items()})
    try:
        output = template.run("set", archive, {"rows": rows, "count": len(templates)}, (), None)
    except programs.ProgramFailed as failure:
        raise ReconcilerError(f"its template fails: {errors.said(failure.stderr)}") from None
    encoded = read_value(output, "the filled template")["rows"]
    results = [[base64.b64decode(text).decode(errors="replace") for text in row] for row in encoded]
    for row in results:
        for text, result in zip(templates, row, strict=True):
            if "<no value>" in result:
                raise ReconcilerError(f"no generator gives a parameter that {text[:200]!r} uses")
    return results
