"""Which values of live objects are secret, as the apps' records tell it."""

from dataclasses import dataclass

from reconciler.cli.objects.search import NOWHERE, Match, Search
from reconciler.model.fields import leaves, with_field
from reconciler.model.objects import FieldPath, Key, Manifest, Obj
from reconciler.plan.live import Live
from reconciler.plan.prune import resource_of
from reconciler.report.secrets import Concealer

_NO_CONTENT = ("apiVersion", "kind", "metadata", "status")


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


async def learn_secrets(search: Search, found: list[Match]) -> Secrets:
    members = {
        key: member
        for record in await search.records(found)
        for key, member in record.members.items()
    }
    namespaces = {match.key.namespace for match in found}
    holders = {
        key: resource
        for key, member in members.items()
        if member.secret_paths
        and key.kind != "Secret"
        and key.namespace in namespaces
        and (resource := resource_of(search.catalog, key, member))
    }
    concealer = Concealer()
    for key, live in (await Live(search.client, "").whole(holders)).found.items():
        concealer.learn(key, live, members[key].secret_paths)
    return Secrets(concealer, {key: member.secret_paths for key, member in members.items()})
