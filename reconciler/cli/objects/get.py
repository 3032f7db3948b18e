"""`get`: prints live objects, or their health, without the secret values in them."""

from reconciler.cli import exit_codes
from reconciler.cli.objects.query import Query
from reconciler.cli.objects.search import NOTHING_MATCHES, Match, Search, with_search
from reconciler.cli.objects.secrets import learn_secrets
from reconciler.cli.output import complain, say, say_data
from reconciler.engine.standing import awaits_condition, verdict_of
from reconciler.model.errors import Problem
from reconciler.model.tasks import each
from reconciler.plan.fingerprint import see
from reconciler.report.secrets import Concealer
from reconciler.report.text import table

_NO_RECORD = "the record of app {} cannot be read, and any field may be secret, so all are hidden"


def show(query: Query, output: str) -> int:
    async def work(search: Search) -> int:
        found, missed = await _once_ready(search)
        secrets = await learn_secrets(search, found)
        if output != "text":
            items = [secrets.hidden(match) for match in found]
            say_data({"apiVersion": "v1", "kind": "List", "items": items}, output)
            owners = sorted({match.owner for match in found if secrets.unknown(match)})
            complain("warning", (Problem(_NO_RECORD.format(owner)) for owner in owners))
        elif found:
            heading = ("NAMESPACE", "KIND", "NAME", "APP", "HEALTH", "MESSAGE")
            say(table(heading, (_row(search, match, secrets.concealer) for match in found)))
        complain("error", map(secrets.concealer.problem, missed))
        if not found:
            complain("note", [Problem("nothing matches")])
            return NOTHING_MATCHES
        return exit_codes.FAILED if missed else exit_codes.OK

    return with_search(query, work)


async def _once_ready(search: Search) -> tuple[list[Match], list[Problem]]:
    lookups, waiting = search.lookups(), search.query.waiting
    missed: list[Problem] = []
    if waiting.wait and not (missed := await search.reach([*map(search.appearance, lookups)])):
        targets = [match.target(waiting) for match in await search.find(lookups)]
        missed = await search.reach(await each(targets, search.goals.healthy))
    return await search.find(lookups), missed


def _row(search: Search, match: Match, concealer: Concealer) -> tuple[str, ...]:
    key, judge = match.key, search.fleet.judge
    # Only for an app's own object: a ReplicaSet has a copy of its Deployment's annotations.
    awaited = bool(match.owner) and awaits_condition(see(match.live))
    verdict = verdict_of(judge, match.live) if awaited else judge.assess(match.live)
    judged = awaited or judge.covers(*key.group_kind)
    message = concealer.text(verdict.message, key) if judged else ""
    return key.namespace or "-", key.kind, key.name, match.owner or "-", verdict.health, message
