"""The inventory as YAML, JSON or a dynamic inventory's answer, with templates marked unsafe.

PyYAML needs many seconds for 10,000 hosts, either way. So the YAML is written here, in a small
dialect that `read` takes back: block mappings, JSON for quoted text and for each item of a list.
"""

import functools
import io
import json
import re
import sys
from collections.abc import Callable
from typing import Any

import orjson

from reconciler.kube.wire import encode
from reconciler.model.objects import Obj

_HEADER = "# Written by reconciler from the live clusters. Edits are overwritten.\n"
_TAG, _JSON_TAG = "!unsafe ", "__ansible_unsafe"
_TEMPLATE = re.compile(rb"\{[{%#]|#jinja2:")
_PLAIN = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)\Z)[A-Za-z_/][\w./-]*", re.ASCII)
_STRING = re.compile(r'(?:!unsafe )?("(?:[^"\\]+|\\.)*+")')
_LINE = re.compile(r"( *)(.+)")
# Hosts repeat most of their text, so this many recent pieces are remembered.
_REPEATS = 4096
_WORDS = {"true": True, "false": False, "null": None}


def as_yaml(document: Obj) -> bytes:
    scalar = functools.lru_cache(maxsize=_REPEATS, typed=True)(_scalar)
    content = io.BytesIO()
    with io.TextIOWrapper(content, encoding="utf-8", newline="") as stream:
        stream.write(_HEADER)
        _block(document, "", scalar, stream.write)
        stream.flush()
        return content.getvalue()


def _block(
    mapping: Obj, indent: str, scalar: Callable[[Any], str], write: Callable[[str], object]
) -> None:
    for key in sorted(mapping):
        value = mapping[key]
        if value is None:
            write(f"{indent}{scalar(key)}:\n")
        elif not isinstance(value, (dict, list)):
            write(f"{indent}{scalar(key)}: {scalar(value)}\n")
        elif not value:
            write(f"{indent}{scalar(key)}: {value}\n")
        elif isinstance(value, dict):
            write(f"{indent}{scalar(key)}:\n")
            _block(value, indent + "  ", scalar, write)
        else:
            write(f"{indent}{scalar(key)}:\n")
            write("".join(f"{indent}  - {_flow(item)}\n" for item in value))


def _scalar(value: Any) -> str:
    return value if isinstance(value, str) and _PLAIN.fullmatch(value) else _flow(value)


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    quoted = encode(value)
    return (_TAG if _TEMPLATE.search(quoted) else "") + quoted.decode()


def as_json(value: Any) -> bytes:
    options = orjson.OPT_INDENT_2 | orjson.OPT_SORT_KEYS | orjson.OPT_APPEND_NEWLINE
    return orjson.dumps(_marked(value), option=options)


def _marked(value: Any) -> Any:
    if not _TEMPLATE.search(orjson.dumps(value)):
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
    entry = functools.lru_cache(maxsize=_REPEATS)(_entry)
    for match in _LINE.finditer(text, len(_HEADER)):
        depth, line = len(match[1]) // 2, match[2]
        holder, name = parents[depth]
        if line.startswith("- "):
            holder[name] = holder.get(name) or []
            holder[name].append(_value(line[2:]))
        else:
            holder[name] = holder.get(name) or {}
            key, value = entry(line)
            holder[name][key] = value
            parents[depth + 1 :] = [(holder[name], key)]
    return root[""]


def _entry(line: str) -> tuple[str, Any]:
    quoted = _STRING.match(line)
    end = quoted.end() if quoted else line.index(":")
    return sys.intern(_value(line[:end])), _value(line[end + 2 :])


def _value(text: str) -> Any:
    if not text or text[0].isalpha() or text[0] in "_/":
        return _WORDS.get(text, text or None)
    return orjson.loads(_STRING.sub(r"\1", text) if _TAG in text else text)
