"""The text of the config that `init` writes."""

import os
import textwrap
from contextlib import suppress
from pathlib import Path

from reconciler.cli.init.proposals import Proposal
from reconciler.formats.yaml_writer import dump
from reconciler.report.wording import printable
from reconciler.settings.repo_url import check_url, is_url
from reconciler.settings.schema import App, Git
from reconciler.source.identity import checkout_top, origin_of

_HEAD = """\
# Relative paths start at this file. `reconciler schema` describes every key.

interval: 30s                        # how often the daemon asks Git
# listen: 127.0.0.1:8080             # the status page, probes, metrics and webhooks
# inventory: {path: inventory.yaml}  # an Ansible inventory of what runs

# The cluster is kubectl's current context, or the pod's own, unless one is named:
# clusters:
#   default: {kubeconfig: prod.kubeconfig, context: admin}

# An app's namespace is for objects that name none, and is created if missing. Further keys:
#   ref: main                        # a branch, tag or commit; default: the remote's HEAD
#   git: {token_file: git-token}     # or ssh_key_file and known_hosts_file
#   vars: {replicas: 3}              # for .j2 files
#   sops_age_key_file: age.key       # or vault_password_file, for encrypted files
#   approval: manual                 # each commit waits for `reconciler approve`
apps:
"""


def config_text(proposals: list[Proposal], folder: Path | None) -> str:
    """`folder` is where the file will lie, if that is known."""
    repo = _address(proposals[0].app.repo, folder)
    return _HEAD + "\n".join(_entry(proposal, repo) for proposal in proposals)


def _address(repo: str, folder: Path | None) -> str:
    """A checkout stands for its origin, unless that URL holds a password."""
    if is_url(repo):
        return repo
    if (top := checkout_top(Path(repo))) and is_url(origin := origin_of(top)):
        with suppress(ValueError):
            check_url(origin)
            return origin
    if folder and (folder.is_relative_to(repo) or Path(repo).is_relative_to(folder)):
        return f"./{os.path.relpath(repo, folder)}".removesuffix("/.")
    return repo


def _entry(proposal: Proposal, repo: str) -> str:
    text = dump({proposal.app.name: _settings(proposal.app, repo)})
    if proposal.doubt:
        reason = textwrap.wrap(printable(f"Left out, since {proposal.doubt}"), 94)
        return "".join(f"  ## {line}\n" for line in reason) + textwrap.indent(text, "  # ")
    return textwrap.indent(text, "  ")


def _settings(app: App, repo: str) -> dict[str, object]:
    git = {key: _portable(v) for key, v in vars(app.git).items() if v != getattr(Git, key)}
    settings = {
        "repo": repo,
        "ref": app.ref,
        "git": git,
        "path": app.path[0],
        "exclude": list(app.exclude),
        "namespace": app.namespace,
        "depends_on": list(app.depends_on),
    }
    return {key: value for key, value in settings.items() if value}


def _portable(value: object) -> str:
    """systemd hands a service its credentials in a folder other than the one they are kept in."""
    store = os.environ.get("CREDENTIALS_DIRECTORY")
    if store and isinstance(value, Path) and value.parent == Path(store):
        return f"${{CREDENTIALS_DIRECTORY}}/{value.name}"
    return str(value)
