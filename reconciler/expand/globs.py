"""The globs of Go's libraries, with `**` and `{a,b}`. RE2 keeps any pattern fast."""

import re

import re2  # type: ignore[import-untyped]

from reconciler.model.errors import ReconcilerError

_TOKEN = re.compile(r"\*\*/|\*\*|\[[^\]]+\]|.", re.DOTALL)


def glob_matches(pattern: str, name: str, *, across_folders: bool = False) -> bool:
    """With `across_folders`, a single star also matches a slash."""
    one = "." if across_folders else "[^/]"
    special = {"**/": "(?:.*/)?", "**": ".*", "*": f"{one}*", "?": one, "{": "(?:", "}": ")"}
    special |= {",": "|"} if "{" in pattern else {}
    parts = [
        special.get(token) or (token.replace("[!", "[^") if len(token) > 1 else re2.escape(token))
        for token in _TOKEN.findall(pattern)
    ]
    return regex_matches("".join(parts), name, pattern)


def regex_matches(regex: str, name: str, as_written: str) -> bool:
    options = re2.Options()
    options.log_errors = False
    try:
        return bool(re2.fullmatch(regex, name, options))
    except re2.error:
        raise ReconcilerError(f"{as_written!r} is not a valid pattern") from None
