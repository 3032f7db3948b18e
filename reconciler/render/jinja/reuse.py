"""Reuses what templates gave, while their variables and every file they looked for stay the same.

In memory only, since a variable may be a password that nothing marks as one. Output that used
a decrypted value is not kept at all.
"""

import hashlib
import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

from reconciler.model.errors import ReconcilerError
from reconciler.render import checkout
from reconciler.render.cache import Memory, digest_of
from reconciler.render.jinja.job import Job, Outcome

_ANSWERS: Memory[Any] = Memory()


def state_of(root: Path, name: str) -> str:
    """Changes when the file does, or comes or goes, or a link on its path leads elsewhere."""
    try:
        path = checkout.resolve(root, root, name)
        content = hashlib.sha256(checkout.read(root, path)).hexdigest() if path.exists() else ""
    except (ReconcilerError, OSError) as error:
        return str(error)
    return f"{checkout.name_of(root, path)} {os.path.lexists(path)} {content}"


def answer_to(job: Job, run: Callable[[Job], Any]) -> Any:
    digest = digest_of(pickle.dumps((job.files, job.variables)))
    known = _ANSWERS.get(digest)
    if known and all(state_of(job.root, name) == was for name, was in known["inputs"].items()):
        return known
    answer = run(job)
    outcomes = [Outcome(*real) for real, _ in answer["outcomes"].values()]
    if not answer["secrets"] and not any(outcome.error for outcome in outcomes):
        _ANSWERS.put(digest, answer, sum(len(outcome.text) for outcome in outcomes))
    return answer
