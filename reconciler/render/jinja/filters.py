"""Ansible's everyday filters and tests, with its arguments and defaults."""

import base64
import hashlib
import json
import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import yaml
from jinja2 import Undefined

from reconciler.formats.scalars import plain_value

_NO_VALUE: Any = object()


class _Dumper(yaml.CSafeDumper):
    """Also quotes what only kubectl would misread, such as `y` and `1e3`."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)
        unquoted_text = tag == self.DEFAULT_SCALAR_TAG and implicit[0]
        return "other" if unquoted_text and not isinstance(plain_value(value), str) else tag


def _refuse(value: Any) -> Any:
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    raise TypeError(f"a {type(value).__name__} cannot be written as YAML or JSON")


_Dumper.add_multi_representer(str, lambda dumper, text: dumper.represent_str(str.__str__(text)))
_Dumper.add_multi_representer(tuple, _Dumper.represent_list)
_Dumper.add_multi_representer(object, lambda _, value: _refuse(value))


def to_yaml(value: Any, default_flow_style: bool | None = None, **options: Any) -> Any:
    options = {"allow_unicode": True, "default_flow_style": default_flow_style} | options
    return yaml.dump(value, None, _Dumper, **options)


def to_nice_yaml(value: Any, indent: int = 4, **options: Any) -> Any:
    return to_yaml(value, options.pop("default_flow_style", False), indent=indent, **options)


def to_json(value: Any, **options: Any) -> str:
    return json.dumps(value, cls=None, default=_refuse, **options)


def to_nice_json(value: Any, indent: int = 4, sort_keys: bool = True, **options: Any) -> str:
    return to_json(value, indent=indent, sort_keys=sort_keys, **options)


def from_yaml(text: Any) -> Any:
    return yaml.load(text, yaml.CSafeLoader) if isinstance(text, str) else text


def b64encode(value: Any, encoding: str = "utf-8", urlsafe: bool = False) -> str:
    data = str(value).encode(encoding, "surrogateescape")
    return base64.b64encode(data, b"-_" if urlsafe else None).decode()


def b64decode(value: Any, encoding: str = "utf-8", urlsafe: bool = False) -> str:
    data = base64.b64decode(str(value), b"-_" if urlsafe else None)
    return data.decode(encoding, "surrogateescape")


def to_bool(value: Any) -> bool:
    return (
        value.lower() in ("yes", "on", "true", "1") if isinstance(value, str) else bool(value == 1)
    )


def hash_of(value: Any, hashtype: str = "sha1") -> str:
    return hashlib.new(hashtype, str(value).encode(errors="surrogateescape")).hexdigest()


def mandatory(value: Any, msg: str | None = None) -> Any:
    if isinstance(value, Undefined) and msg:
        raise ValueError(msg)
    return _refuse(value) if isinstance(value, Undefined) else value


def ternary(value: Any, true_val: Any, false_val: Any, none_val: Any = None) -> Any:
    if value is None and none_val is not None:
        return none_val
    return true_val if value else false_val


def _pattern(pattern: str, ignorecase: bool = False, multiline: bool = False) -> re.Pattern[str]:
    return re.compile(pattern, (re.I if ignorecase else 0) | (re.M if multiline else 0))


def regex_replace(
    value: Any,
    pattern: str = "",
    replacement: str = "",
    ignorecase: bool = False,
    multiline: bool = False,
    count: int = 0,
    mandatory_count: int = 0,
) -> str:
    text, made = _pattern(pattern, ignorecase, multiline).subn(replacement, str(value), count)
    if mandatory_count and made != mandatory_count:
        raise ValueError(f"regex_replace matched {made} times, not {mandatory_count}")
    return text


_LIST_MERGES: dict[str, Callable[[list[Any], list[Any]], list[Any]]] = {
    "replace": lambda old, new: new,
    "keep": lambda old, new: old,
    "append": lambda old, new: old + new,
    "prepend": lambda old, new: new + old,
    "append_rp": lambda old, new: [item for item in old if item not in new] + new,
    "prepend_rp": lambda old, new: new + [item for item in old if item not in new],
}


def combine(*terms: Any, recursive: bool = False, list_merge: str = "replace") -> dict[Any, Any]:
    if list_merge not in _LIST_MERGES:
        raise ValueError(f"list_merge must be one of {', '.join(_LIST_MERGES)}")
    mappings = [each for term in terms for each in (term if isinstance(term, list) else [term])]
    result: dict[Any, Any] = {}
    # From the right, as Ansible does: with three or more, the order shows in nested values.
    for mapping in reversed([each for each in map(mandatory, mappings) if each is not None]):
        if not isinstance(mapping, dict):
            raise TypeError(f"combine takes mappings, not a {type(mapping).__name__}")
        result = _merged(mapping, result, recursive, list_merge)
    return result


def _merged(
    old: dict[Any, Any], new: dict[Any, Any], recursive: bool, lists: str
) -> dict[Any, Any]:
    if old == new:
        return dict(new)
    result = dict(old)
    for key, value in new.items():
        before = old.get(key, _NO_VALUE)
        if recursive and isinstance(before, dict) and isinstance(value, dict):
            value = _merged(before, value, recursive, lists)
        elif isinstance(before, list) and isinstance(value, list):
            value = _LIST_MERGES[lists](before, value)
        result[key] = value
    return result


def dict2items(mapping: Mapping[Any, Any], key_name: str = "key", value_name: str = "value") -> Any:
    return [{key_name: key, value_name: value} for key, value in mapping.items()]


def items2dict(items: Iterable[Any], key_name: str = "key", value_name: str = "value") -> Any:
    return {item[key_name]: item[value_name] for item in items}


FILTERS: dict[str, Callable[..., Any]] = {
    "b64decode": b64decode,
    "b64encode": b64encode,
    "basename": lambda path: posixpath.basename(str(path)),
    "bool": to_bool,
    "combine": combine,
    "dict2items": dict2items,
    "dirname": lambda path: posixpath.dirname(str(path)),
    "from_json": lambda text: json.loads(str(text)),
    "from_yaml": from_yaml,
    "hash": hash_of,
    "items2dict": items2dict,
    "mandatory": mandatory,
    "quote": lambda value: shlex.quote("" if value is None else str(value)),
    "regex_replace": regex_replace,
    "split": lambda text, *args, **options: str(text).split(*args, **options),
    "ternary": ternary,
    "to_json": to_json,
    "to_nice_json": to_nice_json,
    "to_nice_yaml": to_nice_yaml,
    "to_yaml": to_yaml,
}
TESTS: dict[str, Callable[..., bool]] = {
    "match": lambda value, *args, **options: bool(_pattern(*args, **options).match(str(value))),
    "search": lambda value, *args, **options: bool(_pattern(*args, **options).search(str(value))),
}
