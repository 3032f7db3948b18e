"""The inventory as YAML, JSON or a dynamic inventory's answer, with templates marked unsafe.

PyYAML needs many seconds for 10,000 hosts, either way. So the YAML is written here, in a small
dialect that `read` takes back: block mappings, JSON for quoted text and for each item of a list.
"""

import functools
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import orjson

from reconciler.kube.wire import encode
from reconciler.model.objects import Obj

_HEADER = "# Written by reconciler from the live clusters. Edits are overwritten.\n"
_TAG, _JSON_TAG = "!unsafe ", "__ansible_unsafe"
_TEMPLATE = re.compile(r"\{[{%#]|#jinja2:")
_PLAIN = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)\Z)[A-Za-z_/][\w./-]*", re.ASCII)
_STRING = re.compile(r'(?:!unsafe )?("(?:[^"\\]+|\\.)*+")')
_WORDS = {"true": True, "false": False, "null": None}


def as_yaml(document: Obj) -> str:
    scalar = functools.lru_cache(maxsize=4096, typed=True)(_scalar)
    return _HEADER + _block(document, "", scalar)


def _block(mapping: Obj, indent: str, scalar: Callable[[Any], str]) -> str:
    lines = []
    for key in sorted(mapping):
        value = mapping[key]
        if value is None:
            lines.append(f"{indent}{scalar(key)}:\n")
        elif not isinstance(value, (dict, list)):
            lines.append(f"{indent}{scalar(key)}: {scalar(value)}\n")
        elif not value:
            lines.append(f"{indent}{scalar(key)}: {value}\n")
        elif isinstance(value, dict):
            lines.append(f"{indent}{scalar(key)}:\n{_block(value, indent + '  ', scalar)}")
        else:
            lines.append(f"{indent}{scalar(key)}:\n")
            lines += [f"{indent}  - {_flow(item)}\n" for item in value]
    return "".join(lines)


def _scalar(value: Any) -> str:
    return value if isinstance(value, str) and _PLAIN.fullmatch(value) else _flow(value)


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    unsafe = isinstance(value, str) and _TEMPLATE.search(value)
    return (_TAG if unsafe else "") + encode(value).decode()


def as_json(value: Any) -> str:
    options = orjson.OPT_INDENT_2 | orjson.OPT_SORT_KEYS | orjson.OPT_APPEND_NEWLINE
    return orjson.dumps(_marked(value), option=options).decode()


def _marked(value: Any) -> Any:
    if not _TEMPLATE.search(orjson.dumps(value).decode()):
        return value
    if isinstance(value, dict):
        return {key: _marked(child) for key, child in value.items()}
    return list(map(_marked, value)) if isinstance(value, list) else {_JSON_TAG: value}


def for_script(document: Obj) -> Obj:
    """The shape that Ansible expects from a script's `--list`."""
    root = document["all"]
    groups = {
        name: {part: sorted(group.get(part, ())) for part in ("hosts", "children")}
        for name, group in root["children"].items()
    }
    top = {"children": sorted(groups), "vars": root["vars"]}
    return {**groups, "all": top, "_meta": {"hostvars": root["hosts"]}}


def read(text: str) -> Any:
    """What `as_yaml` or `as_json` wrote. Raises ValueError for most other text."""
    if not text.startswith(_HEADER):
        return json.loads(text, object_hook=lambda found: found.get(_JSON_TAG, found))
    root: Obj = {}
    # For each depth, the mapping and key that the lines below belong to.
    parents: list[tuple[Obj, str]] = [(root, "")]
    for depth, line in _lines(text):
        holder, name = parents[depth]
        if line.startswith("- "):
            holder[name] = holder.get(name) or []
            holder[name].append(_value(line[2:]))
            continue
        if not holder.get(name):
            holder[name] = {}
        quoted = _STRING.match(line) if line[0] == '"' else None
        end = quoted.end() if quoted else line.index(":")
        key = _value(line[:end])
        holder[name][key] = _value(line[end + 2 :])
        parents[depth + 1 :] = [(holder[name], key)]
    return root[""]


def _lines(text: str) -> Iterator[tuple[int, str]]:
    for line in text.split("\n")[1:]:
        if content := line.lstrip(" "):
            yield (len(line) - len(content)) // 2, content


def _value(text: str) -> Any:
    if not text or text[0].isalpha() or text[0] in "_/":
        return _WORDS.get(text, text or None)
    return orjson.loads(_STRING.sub(r"\1", text) if _TAG in text else text)
