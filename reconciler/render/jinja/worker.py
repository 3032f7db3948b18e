"""The child process that runs templates. Jinja's sandbox bounds neither time nor memory."""

import json
import pickle
import resource
import signal
import sys
import traceback
from contextlib import suppress
from typing import Any

import jinja2
import yaml

from reconciler.model.errors import ReconcilerError
from reconciler.render.jinja.job import Job, Outcome
from reconciler.render.jinja.session import Session

_MAX_MESSAGE = 500
_RAW = "; put text with {{, {% or {# between {% raw %} and {% endraw %}"


class _TooSlow(BaseException):
    """No Exception, which a filter might swallow."""


def main() -> None:
    job: Job = pickle.load(sys.stdin.buffer)
    with suppress(ValueError, OSError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (job.memory_bytes, job.memory_bytes))
    signal.signal(signal.SIGPROF, _interrupt)
    real, other = Session(job, stand_ins=False), Session(job, stand_ins=True)
    outcomes: dict[str, tuple[Outcome, Outcome | None]] = {}
    for file in job.files:
        try:
            outcome = _attempt(real, file)
            outcomes[file] = outcome, _attempt(other, file) if real.secrets else None
        except _TooSlow:
            message = f"the template ran longer than the limit of {job.cpu_seconds:g} s"
            # Alone, so that nothing can excuse it and the files after it are not missed.
            outcomes = {file: (Outcome(error=message, file=file), None)}
            break
    answer = {"outcomes": outcomes, "secrets": list(real.secrets), "inputs": real.inputs}
    sys.stdout.write(json.dumps(answer))


def _interrupt(*_: Any) -> None:
    raise _TooSlow


def _attempt(session: Session, file: str) -> Outcome:
    signal.setitimer(signal.ITIMER_PROF, session.job.cpu_seconds)
    try:
        outcome = session.render(file)
    except Exception as error:  # A template can make any of them.
        place = _place(error, session, file)
        outcome = Outcome("", (), _describe(error, session.job)[:_MAX_MESSAGE], *place)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return outcome._replace(used=tuple(session.used), parts=tuple(session.parts))


def _place(error: Exception, session: Session, file: str) -> tuple[str, int]:
    if isinstance(error, jinja2.TemplateSyntaxError) and error.name:
        return error.name, error.lineno
    frames = [
        (frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    return next((each for each in reversed(frames) if each[0] in session.loaded), (file, 0))


def _describe(error: Exception, job: Job) -> str:
    if isinstance(error, MemoryError):
        return f"the template needs more than the limit of {job.memory_bytes >> 20} MiB of memory"
    if RecursionError in (type(error), type(error.__context__)):
        return "the template is nested too deeply, or includes or calls itself without end"
    if isinstance(error, jinja2.TemplateAssertionError):
        return str(error.message)
    if isinstance(error, jinja2.TemplateSyntaxError):
        return f"{str(error.message).rstrip('.')}{_RAW}"
    if isinstance(error, yaml.MarkedYAMLError):
        return f"from_yaml: {error.problem}"
    if isinstance(error, jinja2.TemplateError | ReconcilerError | ValueError):
        return str(error)
    return f"{type(error).__name__}: {error}"


if __name__ == "__main__":
    main()
