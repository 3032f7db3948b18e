"""Talking to one remote: its credentials, what its refs point at, and why it refused."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from reconciler.model.errors import ReconcilerError, suggest
from reconciler.settings.repo_url import check_url, is_url
from reconciler.settings.schema import Git
from reconciler.settings.secret_values import read_secret
from reconciler.source.git import GitError, Runner
from reconciler.source.identity import local_path

_SITE = re.compile(r"https?://[^/]+", re.IGNORECASE)
# printf is built into the shell, so the token is in no argument list.
_HELPER = (
    '!f() { test "$1" != get || printf "username=%s\\npassword=%s\\n" '
    '"$RECONCILER_GIT_USERNAME" "$RECONCILER_GIT_TOKEN"; }; f'
)
_REMEDIES = {
    r"host key verification failed|host identification has changed": (
        "Check the server's host key, and add it to git.known_hosts_file or ~/.ssh/known_hosts."
    ),
    r"unprotected private key": "Let only its owner read git.ssh_key_file (chmod 600).",
    r"load key ": "git.ssh_key_file must be a private key with LF line ends and a final newline.",
    r"permission denied \(": (
        "Set git.ssh_key_file to a key that has no passphrase and may read the repo."
    ),
    r"certificate|ca cert": (
        "Check the host name, and set git.ca_file to the CA that signed the server's certificate."
    ),
    r"authentication failed|could not read (username|password)|error: 40[13]": (
        "Set git.token_file or git.token_env, and git.username, to a token that may read the repo."
    ),
    r"dubious ownership": "Another user owns the repo: add it to Git's safe.directory.",
    r"repository.* not found|not appear to be a git repo": (
        "Check the URL, and that the credentials may read the repo."
    ),
    r"could not resolve|(failed to|couldn't|unable to) connect|connect to host|timed out": (
        "Check the URL and the network."
    ),
}


@dataclass(frozen=True)
class Remote:
    url: str  # Or the absolute path of a local repo.
    options: Git
    home: str  # The app's own URL: only its scheme, host and port are given the token.

    def __post_init__(self) -> None:
        try:
            if is_url(self.url) or self.url.startswith("-"):
                check_url(self.url)
        except ValueError as error:
            raise ReconcilerError(str(error)) from None

    @property
    def is_local(self) -> bool:
        return local_path(self.url) is not None

    def run(self, git_dir: Path | None, command: list[str], *after: str | Path) -> str:
        """Runs `git COMMAND URL AFTER`. Raises GitError only where no remedy is known."""
        env, settings = self._access()
        git = Runner(git_dir, self.options.timeout, env, settings)
        url = local_path(self.url) or re.sub(r"^\w+://", lambda m: m[0].lower(), self.url)
        try:
            return git.text(*command, "--", url, *after)
        except GitError as error:
            raise self._explained(str(error), env.get("RECONCILER_GIT_TOKEN")) from None
        except ReconcilerError as error:
            raise ReconcilerError(f"cannot read {self.url}: {error}") from None

    def resolve(self, ref: str) -> tuple[str, str] | None:
        """The full name of a branch, tag or other ref, and the commit it points at."""
        full = ref == "HEAD" or ref.startswith("refs/")
        names = [ref] if full else [f"refs/heads/{ref}", f"refs/tags/{ref}"]
        # These flags spare the server from listing the refs of every pull request.
        narrow = ["--heads", "--tags"] if names[0].startswith(("refs/heads", "refs/tags")) else []
        listed = self._list(narrow, *names, *(name + "^{}" for name in names))
        found = [(n, listed.get(n + "^{}", listed[n])) for n in names if n in listed]
        if len({commit for _, commit in found}) > 1:
            raise ReconcilerError(
                f"{ref!r} is both a branch and a tag of {self.url}",
                remedy=f"Set ref to {names[0]} or {names[1]}.",
            )
        return found[0] if found else None

    def unknown(self, ref: str) -> ReconcilerError:
        listed = self._list(["--heads", "--tags", "--refs"])
        remedy = suggest(ref, [name.split("/", 2)[2] for name in listed])
        if ref == "HEAD":
            remedy = f"Set ref. {remedy}" if listed else "Push a commit first."
            return ReconcilerError(f"{self.url} has no default branch", remedy=remedy)
        return ReconcilerError(f"{self.url} has no branch, tag or commit {ref!r}", remedy=remedy)

    def _list(self, flags: list[str], *patterns: str) -> dict[str, str]:
        output = self.run(None, ["ls-remote", *flags], *patterns)
        return {name: commit for commit, name in re.findall(r"(?m)^([0-9a-f]+)\t(.+)$", output)}

    def _access(self) -> tuple[dict[str, str], tuple[str, ...]]:
        env = {
            "GIT_ALLOW_PROTOCOL": "file" if self.is_local else "https:http:ssh:git",
            "GIT_ASKPASS": "",
            "GIT_SSH_VARIANT": "ssh",
            "GIT_SSH_COMMAND": _ssh_command(self.options),
        }
        settings: tuple[str, ...] = ("fetch.unpackLimit=1", "fetch.writeCommitGraph=false")
        if self.options.ca_file:
            env["GIT_SSL_CAINFO"] = readable(self.options.ca_file, "ca_file")
        if (site := _SITE.match(self.home)) and (token := _token(self.options)):
            env["RECONCILER_GIT_USERNAME"] = self.options.username
            env["RECONCILER_GIT_TOKEN"] = token
            # Git matches the site itself, also after a redirect. The empty helper turns off the
            # user's own, which would store the token.
            scope = f"credential.{site[0].lower()}.helper"
            settings += (f"{scope}=", f"{scope}={_HELPER}")
        return env, settings

    def _explained(self, printed: str, token: str | None) -> ReconcilerError:
        printed = re.sub(r"://[^/\s]*@", "://", printed.replace(token, "***") if token else printed)
        printed = printed.partition("fatal: Could not read from remote")[0] or printed
        words = re.sub(r"@{3,}|fatal: |[\x00-\x1f\x7f-\x9f]", " ", printed).split()
        message = f"cannot read {self.url}: {' '.join(words)[-600:]}"
        # Without what is quoted, so that a repo called `certificates` misleads no pattern.
        cause = re.sub(r"'\S*'", "", printed.replace(self.url, "")).lower()
        for pattern, remedy in _REMEDIES.items():
            if re.search(pattern, cause):
                return ReconcilerError(message, remedy=remedy)
        return GitError(message)


def _ssh_command(options: Git) -> str:
    settings = ["BatchMode=yes", "StrictHostKeyChecking=yes", "NoHostAuthenticationForLocalhost=no"]
    if options.ssh_key_file:
        key = _ssh_path(options.ssh_key_file, "ssh_key_file")
        settings += [f"IdentityFile={key}", "IdentitiesOnly=yes"]
    if options.known_hosts_file:
        hosts = _ssh_path(options.known_hosts_file, "known_hosts_file")
        settings += [f"UserKnownHostsFile={hosts}", f"GlobalKnownHostsFile={os.devnull}"]
    return shlex.join(["ssh", *(f"-o{setting}" for setting in [*settings, "UpdateHostKeys=no"])])


def _ssh_path(path: Path, key: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", readable(path, key)).replace("%", "%%") + '"'


def readable(path: Path, key: str) -> str:
    if not os.access(path, os.R_OK) or path.is_dir():
        raise ReconcilerError(f"git.{key}: cannot read the file {path}")
    return str(path.absolute())


def _token(options: Git) -> str | None:
    given = options.token_file or options.token_env
    return read_secret("git.token", options.token_file, options.token_env) if given else None
