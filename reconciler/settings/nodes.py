"""The config as YAML nodes, which still know their line and what was typed.

`ref: 1.10` is text, `vars` follow Ansible and Helm values follow kubectl, so only the schema can
say what a word means. Errors here never quote a value.
"""

import re
from typing import Any

import yaml
from yaml import Node, ScalarNode, SequenceNode

from reconciler.formats import limits
from reconciler.formats.scalars import plain_key, plain_value, tagged_value
from reconciler.formats.text import decode
from reconciler.formats.yaml_reader import read_documents
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Origin

MAX_BYTES = 16 * limits.MIB
MAX_NODES = 1_000_000
MAX_EXPANDED_NODES = 2_000_000

_PLAIN = "plain"  # Our tag for a word with neither quotes nor a tag.
_STANDARD = "tag:yaml.org,2002:"
_TEXT = _STANDARD + "str"
_ANSIBLE = yaml.SafeLoader("")
_TYPED = {_STANDARD + name for name in ("null", "bool", "int", "float")}


class _Composer(yaml.CSafeLoader):
    nodes = 0

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        self.nodes += 1
        if self.nodes > MAX_NODES:
            raise ValueError(f"more than the limit of {MAX_NODES:,} keys and values")
        return _PLAIN if kind is ScalarNode and implicit[0] else _TEXT


def line_of(node: Node) -> int:
    return int(node.start_mark.line) + 1


def is_null(node: Node) -> bool:
    return node.tag == _PLAIN and node.value in ("", "~", "null", "Null", "NULL")


def shown(key: str) -> str:
    """A key fit to print: with a space missing, `{password:x}` is all key."""
    return re.sub(r"(?s)[^\w./-].*", "...", key[:80])


def compose(data: bytes, file: str) -> Node | None:
    """The file's one document, known to be safe to walk recursively."""
    if len(data) > MAX_BYTES:
        raise ReconcilerError(f"larger than the limit of {MAX_BYTES >> 20} MiB", Origin(file))
    text = decode(data, file)
    try:
        roots = [root for root in yaml.compose_all(text, _Composer) if not is_null(root)]
    except (yaml.YAMLError, RecursionError) as error:
        read_documents(text, file)  # It explains syntax errors without quoting the line.
        mark = getattr(error, "problem_mark", None)
        message = f"not valid YAML: {getattr(error, 'context', None) or 'cannot be read'}"
        raise ReconcilerError(message, Origin(file, mark.line + 1 if mark else 0)) from None
    except ValueError as error:
        raise ReconcilerError(str(error), Origin(file)) from None
    if len(roots) > 1:
        origin = Origin(file, line_of(roots[1]))
        raise ReconcilerError("a second document", origin, remedy="Remove the --- before it.")
    for root in roots:
        _measure(root, file, 1, {})
    return roots[0] if roots else None


def _measure(
    node: Node, file: str, level: int, known: dict[Node, tuple[int, int]]
) -> tuple[int, int]:
    """Size and depth with aliases expanded, without expanding them. A loop is too deep."""
    if isinstance(node, ScalarNode):
        return 1 + len(node.value) // 64, 0
    if node not in known and level <= limits.MAX_DEPTH:
        is_list = isinstance(node, SequenceNode)
        children = node.value if is_list else [part for pair in node.value for part in pair]
        parts = [_measure(child, file, level + 1, known) for child in children]
        known[node] = 1 + sum(s for s, _ in parts), 1 + max((d for _, d in parts), default=0)
    size, depth = known.get(node, (0, 1))
    if level + depth - 1 > limits.MAX_DEPTH:
        raise ReconcilerError(limits.TOO_DEEP, Origin(file, line_of(node)))
    if size > MAX_EXPANDED_NODES:
        message = f"aliases expand to more than the limit of {MAX_EXPANDED_NODES:,} values"
        raise ReconcilerError(message, Origin(file, line_of(node)))
    return size, depth


def is_merge(key: Node) -> bool:
    return key.tag == _PLAIN and key.value == "<<"


def typed_text(node: ScalarNode) -> str:
    if node.tag == "!vault":
        raise ValueError("a !vault value belongs in one of the app's vars_files")
    if node.tag not in (_PLAIN, "!unsafe") and not node.tag.startswith(_STANDARD):
        raise ValueError("a value that starts with ! needs quotes")
    return str(node.value)


def ansible_scalar(node: ScalarNode) -> Any:
    """YAML 1.1, except that dates stay text."""
    text, tag = typed_text(node), node.tag
    if tag == _PLAIN:
        tag = _ANSIBLE.resolve(ScalarNode, text, (True, False))
    if tag not in _TYPED:
        return text
    try:
        return _ANSIBLE.yaml_constructors[tag](_ANSIBLE, node)
    except (ValueError, LookupError):
        raise ValueError("is not the number or flag that it seems to be; quote it") from None


def kubectl_scalar(node: ScalarNode) -> Any:
    text = typed_text(node)
    return plain_value(text) if node.tag == _PLAIN else tagged_value(node.tag, text)


def kubectl_key(node: ScalarNode) -> str:
    return plain_key(node.value) if node.tag == _PLAIN else typed_text(node)
