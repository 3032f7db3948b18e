"""Turns an app's `.j2` files into objects. One child process renders them all."""

import json
import os
import pickle
import re
import sys
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.fields import dig, leaves
from reconciler.model.objects import Manifest, Origin
from reconciler.render import checkout, programs
from reconciler.render.encrypted.documents import is_content
from reconciler.render.encrypted.vault import Vault
from reconciler.render.files import render_text
from reconciler.render.interface import Rendered, Request, combine
from reconciler.render.jinja.job import Job, Outcome
from reconciler.render.jinja.reuse import answer_to
from reconciler.render.jinja.stand_ins import differences
from reconciler.render.jinja.variables import variables_of
from reconciler.render.problems import Problems
from reconciler.render.secret_fields import (
    IDENTITY,
    secret_values,
    telling,
    with_secret_keys,
    with_secret_paths,
)

CPU_SECONDS = 20.0
MEMORY_BYTES = 2**30

_PACKAGE_HOME = str(Path(__file__).parents[3])
_OBJECT = re.compile(r"""^\ufeff?apiVersion:|\A\s*\{.*"apiVersion\b""", re.MULTILINE | re.DOTALL)
_WITHHELD = "the template fails on a decrypted value; the details would show it"


def render_templates(paths: Sequence[Path], request: Request) -> Rendered:
    root = request.root
    files = tuple(checkout.name_of(root, path) for path in paths)
    vault = Vault(request.app.vault_password_file)
    job = Job(root, files, variables_of(request), vault, CPU_SECONDS, MEMORY_BYTES)
    answer = answer_to(job, _run)
    parts = [Rendered(secrets=telling(answer["secrets"]))]
    outcomes = {file: Outcome(*real) for file, (real, _) in answer["outcomes"].items()}
    helpers = _helpers(outcomes, root)
    problems = Problems()
    for file, (_, other) in answer["outcomes"].items():
        if file in helpers:
            parts.append(Rendered(skipped=(file,)))
            continue
        with problems:
            parts.append(_objects(file, outcomes[file], other and Outcome(*other), request))
    problems.check()
    return combine(parts)


def _helpers(outcomes: dict[str, Outcome], root: Path) -> set[str]:
    """The templates that only serve others. A manifest that is looked up, say for a checksum,
    stays a manifest, and templates that include each other do not excuse each other.
    """
    used = {name for file, each in outcomes.items() for name in each.used if name != file}
    users = [each for file, each in outcomes.items() if file not in used]
    found = {name for each in users for name in each.parts if name in used}
    for name in {name for each in users for name in each.used} & used & outcomes.keys():
        if not _OBJECT.search(
            outcomes[name].text if not outcomes[name].error else _text(root, name)
        ):
            found.add(name)
    return found


def _text(root: Path, file: str) -> str:
    return checkout.read(root, root / file).decode(errors="replace")


def _run(job: Job) -> Any:
    """Only what Python needs to start is passed on from our environment."""
    env = {
        "PYTHONPATH": os.pathsep.join(
            str(Path(each).absolute()) for each in (_PACKAGE_HOME, *sys.path)
        ),
        "PYTHONHASHSEED": "0",
        "PYTHONUTF8": "1",
    } | {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "PYTHONHOME") if name in os.environ}
    args = ["-m", "reconciler.render.jinja.worker"]
    try:
        return json.loads(programs.run(sys.executable, args, stdin=pickle.dumps(job), env=env))
    except programs.ProgramFailed:
        reason = "stopped abruptly, most likely out of memory"
    except ReconcilerError as error:
        reason = str(error).removeprefix(f"{sys.executable} ")
    raise ReconcilerError(f"the process that renders this app's .j2 files {reason}")


def _objects(file: str, real: Outcome, other: Outcome | None, request: Request) -> Rendered:
    """A message is shown only if it is the same without the secrets."""
    try:
        rendered = _parsed(file, real, request)
    except ReconcilerError as error:
        if other is None:
            raise
        harmless = {(p.message, p.key) for p in _attempt(file, other, request)[1]}
        raise ReconcilerError.of(
            *(p if (p.message, p.key) in harmless else _withheld(p, real) for p in error.problems)
        ) from None
    if other is None or (not other.error and other.text == real.text):
        return rendered
    twins = _attempt(file, other, request)[0]
    source = _text(request.root, file)
    if len(twins) == len(rendered.manifests):
        marked, secrets = _compared(rendered.manifests, twins, source)
    else:
        marked, secrets = _all_hidden(rendered.manifests, source)
    return replace(rendered, manifests=marked, secrets=rendered.secrets | secrets)


def _withheld(problem: Problem, real: Outcome) -> Problem:
    if not real.error and problem.message.startswith("not valid YAML"):
        return replace(problem, remedy="Pass decrypted values through `| to_json` to quote them.")
    return Problem(_WITHHELD, problem.origin)


def _attempt(
    file: str, outcome: Outcome, request: Request
) -> tuple[tuple[Manifest, ...], tuple[Problem, ...]]:
    try:
        return _parsed(file, outcome, request).manifests, ()
    except ReconcilerError as error:
        return (), error.problems


def _compared(
    manifests: Sequence[Manifest], twins: Sequence[Manifest], source: str
) -> tuple[tuple[Manifest, ...], frozenset[str]]:
    marked, secrets = [], set[str]()
    for manifest, twin in zip(manifests, twins, strict=True):
        marked.append(with_secret_paths(manifest, differences(manifest.body, twin.body)))
        if marked[-1] is not manifest:
            secrets |= telling(secret_values(marked[-1])) - telling(v for _, v in leaves(twin.body))
            secrets |= with_secret_keys(manifest, twin.body, [source.encode()])[1]
    return tuple(marked), frozenset(secrets)


def _all_hidden(
    manifests: Sequence[Manifest], source: str
) -> tuple[tuple[Manifest, ...], frozenset[str]]:
    """When stand-ins do not lead to like objects, any field may come from a secret."""
    marked, secrets = [], set[str]()
    for manifest in manifests:
        # Whole mappings, since their keys may be secret too.
        paths = [(field,) for field in manifest.body if field != "metadata"]
        paths += [("metadata", field) for field in dig(manifest.body, "metadata") or ()]  # type: ignore[misc]
        marked.append(with_secret_paths(manifest, (path for path in paths if path not in IDENTITY)))
        secrets |= telling(
            value for path, value in leaves(manifest.body) if is_content(manifest, path)
        )
    return tuple(marked), frozenset(text for text in secrets if text not in source)


def _parsed(file: str, outcome: Outcome, request: Request) -> Rendered:
    if outcome.error:
        raise ReconcilerError(outcome.error, Origin(outcome.file, outcome.line))
    try:
        rendered = render_text(outcome.text, file, request.app)
    except ReconcilerError as error:
        raise ReconcilerError.of(*(_traced(p, outcome) for p in error.problems)) from None
    manifests = tuple(replace(m, origin=_source(m.origin, outcome)) for m in rendered.manifests)
    return replace(rendered, manifests=manifests)


def _traced(problem: Problem, outcome: Outcome) -> Problem:
    message = re.sub(
        r"(?<= from line )\d+",
        lambda match: str(_source(Origin("", int(match[0])), outcome).line),
        problem.message,
    )
    return replace(
        problem, message=message, origin=problem.origin and _source(problem.origin, outcome)
    )


def _source(origin: Origin, outcome: Outcome) -> Origin:
    """From a line of the output to the line of the template that wrote it."""
    index = bisect_right(outcome.marks, origin.line, key=lambda mark: mark[0]) - 1
    if index < 0:
        return replace(origin, line=min(origin.line, 1))
    written, line, length = outcome.marks[index]
    return replace(origin, line=line + min(origin.line - written, length))
