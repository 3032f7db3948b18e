"""Turns kustomize's messages, which quote whole patches and name no line, into ours."""

import posixpath
import re
from collections.abc import Iterator

from reconciler.formats.yaml_reader import read_documents
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig, leaves
from reconciler.model.objects import Origin
from reconciler.render.kustomize.inputs import Inputs
from reconciler.render.kustomize.references import Use

_YAML = (Use.RESOURCE, Use.PATCH, Use.PATCH_OR_TEXT, Use.SETTINGS)
_ABOUT_SECRETS = re.compile(r"kind\W+Secret|stringData|/data\b")
_PUBLIC_LINE = re.compile(r"[\s-]*(?:#|(?:apiVersion|kind|name|namespace|op|path|type):\s)")
_KEY = re.compile(r"^[\s-]*[\w./-]+(?::(?:\s|$)|=(?=[^=]))")
_WORD = re.compile(r"""[^\s"'\\{}\[\],]{3,}""")
# Kustomize tries a base as a file first, and reports that too.
_FALSE_START = re.compile(
    r"accumulating (?:resources|components): (?:accumulation err='.*?'+: (?=recursed|couldn't))?"
)


def explain(stderr: str, inputs: Inputs, folder: str) -> ReconcilerError:
    """`stderr` names files from the root of the checkout."""
    for name, data in inputs.files.items():
        if inputs.uses[name] in _YAML:
            try:
                read_documents(data, name)
            except ReconcilerError as error:
                return error
    lines = [line for line in stderr.splitlines() if not line.startswith("# Warning")]
    message = _FALSE_START.sub("", " ".join(lines).removeprefix("Error: "))
    bases = [base for base in re.findall(r"of path '(.*?)'", message) if base in inputs.origins]
    base = bases[-1] if bases else folder
    origin = inputs.origins[base]
    for path in re.findall(r"resources from '(.*?)'", message)[-1:]:
        if inputs.uses.get(name := posixpath.normpath(f"{base}/{path}")) is Use.RESOURCE:
            origin = Origin(name)
    for word in sorted(_secret_words(inputs), key=len, reverse=True):
        message = message.replace(word, "***")
    return ReconcilerError(f"kustomize failed: {' '.join(message.split())[-2000:]}", origin)


def _secret_words(inputs: Inputs) -> set[str]:
    """By words, since broken input cannot be parsed and kustomize reflows what it quotes."""
    return {
        word
        for text in _secret_texts(inputs)
        for line in text.splitlines()
        if not _PUBLIC_LINE.match(line)
        for word in _WORD.findall(_KEY.sub("", line))
    }


def _secret_texts(inputs: Inputs) -> Iterator[str]:
    for name, data in inputs.files.items():
        text = data.decode(errors="replace")
        generates = inputs.uses[name] in (Use.SECRET_DATA, Use.SECRET_ENV)
        if generates or name in inputs.decrypted.files or _ABOUT_SECRETS.search(text):
            yield text
    for body in inputs.kustomizations.values():
        for path, value in leaves(body):
            is_literal = path[0] == "secretGenerator" and "literals" in path
            if is_literal or (path[-1] == "patch" and _mentions_secret(body, path[:2])):
                yield str(value)


def _mentions_secret(body: dict[str, object], path: tuple[str | int, ...]) -> bool:
    return bool(_ABOUT_SECRETS.search(str(dig(body, *path))))
