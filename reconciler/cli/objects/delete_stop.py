"""`delete` and `stop`: show what matched and what is at stake, ask, act, and wait."""

import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import click

from reconciler.apply.watching import Goal
from reconciler.cli import exit_codes
from reconciler.cli.objects.query import Query
from reconciler.cli.objects.search import NOTHING_MATCHES, Lookup, Match, Search, with_search
from reconciler.cli.objects.secrets import learn_secrets
from reconciler.cli.output import complain, confirm, say, say_data
from reconciler.kube.errors import ApiError
from reconciler.kube.writes import Verb, Write, delete, send
from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.fields import dig, with_field
from reconciler.model.options import State
from reconciler.model.tasks import each, grouped
from reconciler.plan import guards
from reconciler.plan.carry import across_stop
from reconciler.plan.dependants import find_dependants
from reconciler.plan.order import stage_of
from reconciler.plan.selections import is_record
from reconciler.plan.targets import can_stop, stop_field
from reconciler.report.as_json import key_json
from reconciler.report.wording import counted, printable


@dataclass(frozen=True)
class Operation(ABC):
    search: Search
    dry_run: bool

    verb: ClassVar[str]
    past: ClassVar[str]
    code_for_no_match: ClassVar[int]

    def applicable(self, lookups: list[Lookup]) -> list[Lookup]:
        """What a file declares with the state `exists` is someone else's."""
        return [lookup for lookup in lookups if lookup.state is not State.EXISTS]

    def is_needed(self, match: Match) -> bool:
        return True

    async def warnings(self, found: list[Match]) -> list[Problem]:
        records = await self.search.records(found)
        apps = {key: record.app for record in records for key in record.members}
        return [
            Problem(
                f"app {app} would put it back", None, match.key, f"To last, {self.verb} it in Git."
            )
            for match in found
            if (app := match.owner or apps.get(match.key))
        ]

    @abstractmethod
    async def do(self, match: Match) -> None: ...

    @abstractmethod
    async def goal(self, match: Match) -> Goal: ...


class Deleting(Operation):
    verb, past, code_for_no_match = "delete", "deleted", exit_codes.OK

    async def warnings(self, found: list[Match]) -> list[Problem]:
        keys = [match.key for match in found]
        dependants = await find_dependants(self.search.client, self.search.catalog, keys)
        facts = guards.Facts(dependants=dependants)
        losses = [
            Problem(reason, key=match.key)
            for match in found
            for guard in guards.CURRENT
            if (reason := guard(guards.Deletion(match.key, match.live, prune=False), facts))
        ]
        return [*losses, *await super().warnings(found)]

    async def do(self, match: Match) -> None:
        uid = {"uid": match.live["metadata"]["uid"]}
        await delete(self.search.client, match.resource, match.key, uid, dry_run=self.dry_run)

    async def goal(self, match: Match) -> Goal:
        timeout = self.search.query.waiting.wait_timeout
        return self.search.goals.gone(match.resource, match.live, timeout)


class Stopping(Operation):
    verb, past, code_for_no_match = "stop", "stopped", NOTHING_MATCHES

    def applicable(self, lookups: list[Lookup]) -> list[Lookup]:
        """A file's Services and ConfigMaps are passed over; a kind that was typed is not."""
        if not self.search.query.files:
            for lookup in lookups:
                stop_field(lookup.key)
        return [lookup for lookup in super().applicable(lookups) if can_stop(lookup.key)]

    def is_needed(self, match: Match) -> bool:
        path = stop_field(match.key)
        return bool(dig(match.live, *path) != dig(self._patch(match), *path))

    def _patch(self, match: Match) -> object:
        target = match.target(replace(self.search.query.waiting, state=State.STOPPED))
        patch = across_stop(target, target.body, match.live)
        return with_field(patch, ("metadata", "uid"), match.live["metadata"]["uid"])

    async def do(self, match: Match) -> None:
        write = Write(Verb.MERGE, self._patch(match))
        await send(self.search.client, match.resource, match.key, write, dry_run=self.dry_run)

    async def goal(self, match: Match) -> Goal:
        return await self.search.goals.healthy(match.target(self.search.query.waiting))


def act(kind: type[Operation], query: Query, output: str, *, dry_run: bool, yes: bool) -> int:
    if query.bare_kind:
        raise click.UsageError(f"Say what to {kind.verb}: names, a selector, or --all.")

    async def work(search: Search) -> int:
        operation = kind(search, dry_run)
        found = await search.find(operation.applicable(search.lookups()))
        # An app's record goes only by its own name: it may hold the only copy of a password.
        found = [match for match in found if not (query.sweeping and is_record(match.live))]
        todo = [match for match in found if operation.is_needed(match)]
        if todo:
            await _agree(operation, todo, asking=not (yes or dry_run))
        done, errors = await _carry_out(operation, todo)
        if query.waiting.wait and not dry_run and not errors:
            errors = await search.reach(await each(found, operation.goal))
        if errors:
            errors = [*map((await learn_secrets(search, found)).concealer.problem, errors)]
        _report(operation, done, len(found) - len(todo), errors, output)
        if not found:
            complain("note", [Problem("nothing matches")])
            return operation.code_for_no_match
        return exit_codes.FAILED if errors else exit_codes.OK

    return with_search(query, work)


async def _agree(operation: Operation, todo: list[Match], *, asking: bool) -> None:
    """Raises ReconcilerError unless the operation may go ahead."""
    on_terminal = sys.stdin.isatty()
    asking &= on_terminal or operation.search.query.sweeping
    if asking:
        say("\n".join(printable(f"  {match.key}") for match in todo), err=True)
    complain("warning", await operation.warnings(todo))
    if not asking:
        return
    count = counted(len(todo), "object")
    if not on_terminal:
        remedy = "Add --yes to go ahead, or --dry-run."
        raise ReconcilerError(f"this would {operation.verb} {count}", remedy=remedy)
    await confirm(f"{operation.verb.title()} {count}?")


async def _carry_out(operation: Operation, todo: list[Match]) -> tuple[list[Match], list[Problem]]:
    """In the order of a prune. One refusal does not stop the rest."""
    done: list[Match] = []
    errors: list[Problem] = []

    async def attempt(match: Match) -> None:
        try:
            await operation.do(match)
            done.append(match)
        except ApiError as error:
            errors.append(Problem(f"cannot be {operation.past}: {error.message}", key=match.key))

    stages = grouped(todo, lambda match: stage_of(match.key))
    for stage in sorted(stages, reverse=True):
        await each(stages[stage], attempt)
    return sorted(done, key=lambda match: match.key), errors


def _report(
    operation: Operation, done: list[Match], unchanged: int, errors: list[Problem], output: str
) -> None:
    complain("error", errors)
    if output == "text":
        verb = f"would {operation.verb}" if operation.dry_run else operation.past
        for match in done:
            say(printable(f"{verb} {match.key}"))
        if unchanged:
            say(f"{unchanged} already {operation.past}")
        return
    changes = [
        {"action": operation.verb, "apiVersion": match.resource.api_version, **key_json(match.key)}
        for match in done
    ]
    result = {"dry_run": operation.dry_run, "changes": changes, "unchanged": unchanged}
    say_data({**result, "errors": [str(error) for error in errors]}, output)
