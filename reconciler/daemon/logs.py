"""The daemon's log: readable on a terminal, JSON lines elsewhere. It shows only Results."""

import logging
import sys

import structlog

from reconciler.model.results import Action, Change, Outcome, Result
from reconciler.report.text import approve_command
from reconciler.report.wording import PAST, path_text, printable, summary, why

log = structlog.get_logger()

# A first sync of thousands of objects should not be thousands of lines, unless asked for.
_CHANGES_SHOWN = 50


def set_up_logging(*, verbose: bool) -> None:
    # No traceback formatter is installed: those of structlog can show local variables.
    console = structlog.dev.ConsoleRenderer(sort_keys=False, pad_event_to=0)
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            console if sys.stderr.isatty() else structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(
            logging.DEBUG if verbose else logging.INFO
        ),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    for library in ("apscheduler", "asyncio", "aiohttp"):
        logging.getLogger(library).setLevel(logging.CRITICAL)


def log_result(result: Result, before: Result | None) -> None:
    """A pass that did nothing, and found what the one before found, shows only with -v."""
    own = log.bind(app=result.app, cluster=result.cluster, revision=result.revision[:8])
    if news := before is None or _has_news(result, before):
        for position, change in enumerate(result.changes):
            planned = result.dry_run and change.action is not Action.HELD
            (own.info if position < _CHANGES_SHOWN else own.debug)(
                f"would {change.action}" if planned else PAST[change.action],
                **_about(change),
            )
        for change in result.unrepaired[:_CHANGES_SHOWN]:
            own.warning("drifted", **_about(change))
        for level, problems in (
            ("info", result.notes),
            ("warning", result.warnings),
            ("error", result.errors),
        ):
            for problem in problems:
                getattr(own, level)(printable(str(problem)))
        if result.approval_id:
            own.warning("changes are held", approve_with=approve_command(result))
    closing = own.debug if not news else own.error if result.outcome is Outcome.FAILED else own.info
    closing(
        "pass superseded" if result.superseded else "pass finished",
        outcome=result.outcome.value,
        summary=summary(result),
        health=result.health and result.health.value,
        seconds=result.seconds.get("total"),
    )


def _about(change: Change) -> dict[str, object]:
    fields = [path_text(field.path) for field in change.fields[:_CHANGES_SHOWN]]
    return {"object": str(change.key), "fields": fields, "reason": why(change)}


def _has_news(result: Result, before: Result) -> bool:
    new_notes = set(result.notes) - set(before.notes)
    return bool(result.made or new_notes) or _findings(result) != _findings(before)


def _findings(result: Result) -> tuple[object, ...]:
    standing = () if result.made else result.changes
    return standing, result.unrepaired, result.errors, result.warnings, result.health
