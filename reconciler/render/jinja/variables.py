"""A template's variables: the cluster's, then the app's `vars_files`, then its `vars`."""

from typing import Any

import yaml

from reconciler.formats.text import decode
from reconciler.formats.yaml_builder import UNQUOTED
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Origin
from reconciler.render import checkout
from reconciler.render.encrypted.documents import Decrypted, map_leaves, read_encrypted, revealed
from reconciler.render.encrypted.vault import is_vault
from reconciler.render.interface import Request
from reconciler.render.jinja.job import Variable
from reconciler.render.problems import Problems

_TYPED = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}


class _Unsafe(str):
    """Tagged `!unsafe`: its braces are text."""


def variables_of(request: Request) -> dict[str, Any]:
    app, cluster = request.app, request.cluster
    # Never the settings themselves, which lead to credentials.
    variables: dict[str, Any] = {
        "app": {"name": app.name, "namespace": app.namespace, "ref": app.ref},
        "cluster": {"name": cluster.name, "context": cluster.context},
    }
    for known in variables.values():
        for name in [name for name, value in known.items() if value is None]:
            del known[name]
    variables |= cluster.vars
    problems = Problems()
    for entry in app.vars_files:
        with problems:
            variables |= _vars_file(entry, request)
    problems.check()
    return variables | app.vars


def _vars_file(entry: str, request: Request) -> dict[str, Any]:
    path = checkout.resolve(request.root, request.root, entry)
    file = checkout.name_of(request.root, path)
    text = decode(checkout.read(request.root, path), file)
    vaulted = is_vault(text)
    variables: dict[str, Any] = {}
    for document in read_encrypted(
        text, file, request.app, {UNQUOTED: _scalar, "!unsafe": _Unsafe}
    ):
        if not isinstance(document.value, dict):
            raise ReconcilerError("a vars file must be a mapping", Origin(file, document.line))
        variables |= map_leaves(document.value, lambda leaf: _variable(leaf, file, vaulted))
    return variables


def _variable(leaf: Any, file: str, vaulted: bool) -> Any:
    """As in Ansible, a value may use other variables. One encrypted by itself is only text."""
    value, secret = revealed(leaf), isinstance(leaf, Decrypted)
    templated = (
        type(value) is str
        and ("{{" in value or "{%" in value)
        and (not secret or (vaulted and leaf.whole_file))
    )
    value = str(value) if isinstance(value, str) else value
    return Variable(value, file, secret, templated) if secret or templated else value


def _scalar(text: str) -> Any:
    """Ansible's reading, where `1.0` prints as 1.0 and `y` is a name. Dates and times stay text."""
    tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, text, (True, False))
    try:
        return yaml.load(text, yaml.CSafeLoader) if tag in _TYPED and ":" not in text else text
    except ValueError:
        return text
