"""What counts as a Git URL, and which URLs and refs are refused. No message quotes the URL."""

import re

SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://")
# As for Git itself, a colon before any slash makes `[user@]host:path`.
SCP_LIKE = re.compile(r"(?:([^/]*)@)?(\[[^/\]]+\]|[^/:]+):(.*)", re.DOTALL)

_SCHEMES = ("https", "http", "ssh", "git", "file")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_BAD_REF = re.compile(r"^[-+/]|[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|[/.]$")
_CREDENTIAL = (
    "the URL holds a user, password or token, which process lists and logs would show. "
    "Remove it, and set git.token_file or git.token_env (and git.username)"
)


def is_url(text: str) -> bool:
    """False for a folder."""
    return bool(SCP_LIKE.fullmatch(text))


def check_url(url: str) -> None:
    """Raises ValueError for a URL that must not be handed to Git."""
    if _CONTROL.search(url) or url != url.strip():
        raise ValueError("the URL holds a control character, or a space at one end")
    if re.match(r"[\w+.-]*::", url):
        raise ValueError("remote helpers such as ext:: are not allowed. Use https, ssh or file")
    if match := SCHEME.match(url):
        _check_scheme(match[1].lower(), url[match.end() :])
    elif re.match(r"[^/@]*:[^/]*@[^/]*:", url):
        raise ValueError(_CREDENTIAL)
    if re.match(r"(?:[^/]*://)?(?:[^/]*@)?\[?-", url):
        raise ValueError("a URL or its host cannot start with '-'")


def _check_scheme(scheme: str, rest: str) -> None:
    if scheme not in _SCHEMES:
        raise ValueError(f"a Git URL starts with one of {', '.join(s + '://' for s in _SCHEMES)}")
    if scheme == "file":
        if not rest.startswith(("/", "localhost/")):
            raise ValueError("a file URL needs an absolute path, as in file:///srv/repo")
        return
    user, _, host = rest.partition("/")[0].rpartition("@")
    # A token often stands where the user would, and a password may hold a slash.
    if ":" in user or (scheme != "ssh" and "@" in rest):
        raise ValueError(_CREDENTIAL)
    if "?" in rest or "#" in rest:
        raise ValueError("the URL has a ? or # part. Use ref, path and git.token_file instead")
    if not re.fullmatch(r"(?:\[[0-9A-Fa-f:.]+\]|[\w.-]+)(?::\d{1,5})?", host):
        raise ValueError("the URL has no valid host and port")


def check_ref(ref: str) -> None:
    """Raises ValueError for text that Git would take for an option, a pattern or a refspec."""
    if not ref or _BAD_REF.search(ref):
        raise ValueError(f"{ref!r} is not the name of a branch, tag or commit")
