"""Results as JSON. These names are a contract with scripts."""

from collections.abc import Iterable
from typing import Any

from reconciler.model.errors import Problem
from reconciler.model.objects import Key, Origin
from reconciler.model.results import Change, Edited, FieldChange, Result
from reconciler.report.wording import path_text


def results_json(results: Iterable[Result]) -> dict[str, Any]:
    return {"apps": [result_json(result) for result in results]}


def result_json(result: Result) -> dict[str, Any]:
    return {
        "name": result.app,
        "cluster": result.cluster,
        "revision": result.revision,
        "outcome": result.outcome,
        "dry_run": result.dry_run,
        "changes": [change_json(change) for change in result.changes],
        "unrepaired": [change_json(change) for change in result.unrepaired],
        "unchanged": result.unchanged,
        "errors": [str(problem) for problem in result.errors],
        "warnings": [str(problem) for problem in result.warnings],
        "notes": [str(problem) for problem in result.notes],
        "problems": [problem_json(problem) for problem in result.errors],
        "skipped_files": result.skipped_files,
        "health": result.health,
        "waits": [
            {
                **key_json(waited.key),
                "health": waited.verdict.health,
                "message": waited.verdict.message,
                "duration": round(waited.seconds, 3),
            }
            for waited in result.waits
        ],
        "approval_id": result.approval_id,
        "durations": result.seconds,
    }


def change_json(change: Change) -> dict[str, Any]:
    return {
        "action": change.action,
        "apiVersion": change.api_version,
        **key_json(change.key),
        **_origin_json(change.origin),
        "reason": change.reason,
        "held_action": change.held_action,
        "drift": change.drift,
        "drifted_by": change.drifted_by,
        "fields": [_field_json(field) for field in change.fields],
    }


def problem_json(problem: Problem) -> dict[str, Any]:
    about = key_json(problem.key) if problem.key else {}
    return {
        "message": problem.message,
        "remedy": problem.remedy,
        **about,
        **_origin_json(problem.origin),
    }


def key_json(key: Key) -> dict[str, str]:
    return {"kind": key.kind, "namespace": key.namespace, "name": key.name}


def _origin_json(origin: Origin | None) -> dict[str, Any]:
    return {"file": origin.file, "line": origin.line} if origin else {}


def _field_json(field: FieldChange) -> dict[str, Any]:
    before = {} if field.how is Edited.ADDED else {"before": field.before}
    after = {} if field.how is Edited.REMOVED else {"after": field.after}
    return {"path": path_text(field.path), "change": field.how, **before, **after}
