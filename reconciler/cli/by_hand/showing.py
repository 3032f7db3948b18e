"""`get`: prints live objects, or their health, without the secret values in them."""

from dataclasses import dataclass

from reconciler.cli import exit_codes
from reconciler.cli.by_hand.query import Query
from reconciler.cli.by_hand.visit import NOTHING_MATCHES, NOWHERE, Match, Visit, say_data, visiting
from reconciler.cli.output import complain, say_table
from reconciler.model.errors import Problem
from reconciler.model.fields import leaves, with_field
from reconciler.model.objects import FieldPath, Key, Manifest, Obj
from reconciler.model.tasks import each
from reconciler.plan.live import Live
from reconciler.plan.prune import resource_of
from reconciler.report.secrets import Concealer

_NO_CONTENT = ("apiVersion", "kind", "metadata", "status")
_NO_RECORD = "the record of app {} cannot be read, and any field may be secret, so all are hidden"


def show(query: Query, output: str) -> int:
    async def work(visit: Visit) -> int:
        found, missed = await _once_ready(visit)
        secrets = await learn_secrets(visit, found)
        if output != "text":
            items = [secrets.hidden(match) for match in found]
            say_data({"apiVersion": "v1", "kind": "List", "items": items}, output)
            owners = sorted({match.owner for match in found if secrets.unknown(match)})
            complain("warning", (Problem(_NO_RECORD.format(owner)) for owner in owners))
        elif found:
            heading = ("NAMESPACE", "KIND", "NAME", "APP", "HEALTH", "MESSAGE")
            say_table(heading, (_row(visit, match, secrets.concealer) for match in found))
        complain("error", map(secrets.concealer.problem, missed))
        if not found:
            complain("note", [Problem("nothing matches")])
            return NOTHING_MATCHES
        return exit_codes.FAILED if missed else exit_codes.OK

    return visiting(query, work)


async def _once_ready(visit: Visit) -> tuple[list[Match], list[Problem]]:
    asks, waiting = visit.asks(), visit.query.waiting
    missed: list[Problem] = []
    if waiting.wait and not (missed := await visit.reach([*map(visit.appearance, asks)])):
        targets = [match.target(waiting) for match in await visit.find(asks)]
        missed = await visit.reach(await each(targets, visit.goals.healthy))
    return await visit.find(asks), missed


def _row(visit: Visit, match: Match, concealer: Concealer) -> tuple[str, ...]:
    key, judge = match.key, visit.fleet.judge
    verdict = judge.assess(match.live)
    message = concealer.text(verdict.message, key) if judge.covers(*key.group_kind) else ""
    return key.namespace or "-", key.kind, key.name, match.owner or "-", verdict.health, message


@dataclass(frozen=True)
class Secrets:
    concealer: Concealer
    # For each member of an app, where its record says that secrets are.
    paths: dict[Key, tuple[FieldPath, ...]]

    def unknown(self, match: Match) -> bool:
        return bool(match.owner) and match.key not in self.paths

    def hidden(self, match: Match) -> Obj:
        obj, paths = match.live, self.paths.get(match.key, ())
        obj = {**obj, "metadata": {**obj["metadata"]}}
        obj["metadata"].pop("managedFields", None)
        if self.unknown(match):
            content = ((name,) for name in obj if name not in _NO_CONTENT)
            paths = (("metadata", "annotations"), *content)
        obj = self.concealer.manifest(Manifest(obj, NOWHERE, paths))
        # Controllers copy values: into a status, and from a Deployment into its pods.
        for path, value in list(leaves(obj)):
            if isinstance(value, str) and (clean := self.concealer.text(value)) != value:
                obj = with_field(obj, path, clean)
        return obj


async def learn_secrets(visit: Visit, found: list[Match]) -> Secrets:
    members = {
        key: member
        for record in await visit.records(found)
        for key, member in record.members.items()
    }
    namespaces = {match.key.namespace for match in found}
    holders = {
        key: resource
        for key, member in members.items()
        if member.secret_paths
        and key.kind != "Secret"
        and key.namespace in namespaces
        and (resource := resource_of(visit.catalog, key, member))
    }
    concealer = Concealer()
    for key, live in (await Live(visit.client, "").whole(holders)).found.items():
        concealer.learn(key, live, members[key].secret_paths)
    return Secrets(concealer, {key: member.secret_paths for key, member in members.items()})
