"""The rights that a pass and the daemon use, and the server's word on whether we have them."""

import asyncio
import shlex
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from reconciler.kube.client import Client
from reconciler.kube.discovery import LEASES, NAMESPACES, SECRETS, Resource
from reconciler.kube.errors import ApiError
from reconciler.kube.reads import get
from reconciler.model.digests import digest
from reconciler.model.errors import Problem
from reconciler.model.fields import dig
from reconciler.model.options import State, Strategy
from reconciler.model.tasks import each, grouped
from reconciler.plan.selections import scope_of
from reconciler.plan.targets import Target
from reconciler.render.selection import Selection

READ = ("get", "list", "watch")
_WRITES = {State.EXISTS: (), State.ABSENT: ("delete",)}


class Right(NamedTuple):
    verb: str
    group: str
    resource: str
    namespace: str = ""  # Empty for the whole cluster.
    name: str = ""


def rights(verbs: Iterable[str], resource: Resource, namespace: str = "") -> set[Right]:
    return {Right(verb, resource.group, resource.plural, namespace) for verb in verbs}


def for_record(namespace: str) -> set[Right]:
    verbs = (*READ, "create", "update", "delete")
    return rights(verbs, SECRETS, namespace) | rights(verbs, LEASES, namespace)


def for_target(target: Target) -> set[Right]:
    options = target.options
    writes = ["create", "patch"]
    writes += ["update"] if Strategy.REPLACE in options.strategy else []
    writes += ["delete"] if options.prune or options.recreate or target.manifest.hook else []
    verbs = (*READ, *_WRITES.get(options.state, writes))
    return rights(verbs, target.resource, target.key.namespace)


def for_selection(selection: Selection, resource: Resource, namespace: str) -> set[Right]:
    verbs = (*READ, *_WRITES.get(selection.state, ("patch",)))
    return rights(verbs, resource, scope_of(selection, resource, namespace).namespace)


async def for_namespace(client: Client, name: str) -> set[Right]:
    """One that is missing will be created. One that we may not see is taken to exist."""
    try:
        return set() if await get(client, NAMESPACES, "", name) else rights(["create"], NAMESPACES)
    except ApiError as error:
        if not error.forbidden:
            raise
        return set()


class Reviewer:
    """Asks about one user, each question once. Reviews are answered and never stored."""

    def __init__(self, client: Client, user: str) -> None:
        self.user = user
        self._client = client
        self._answers: dict[Right, asyncio.Task[bool]] = {}

    async def missing(self, needed: set[Right]) -> tuple[Problem, ...]:
        if await self._allows(Right("*", "*", "*")):
            return ()
        asked = sorted(needed)
        answers = await each(asked, self._allows)
        return tuple(self._problems([r for r, yes in zip(asked, answers, strict=True) if not yes]))

    def _allows(self, right: Right) -> asyncio.Task[bool]:
        async def review() -> bool:
            path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
            body = {"spec": {"resourceAttributes": right._asdict()}}
            reply = await self._client.request("POST", path, body=body)
            return bool(dig(reply.body, "status", "allowed"))

        if right not in self._answers:
            self._answers[right] = asyncio.create_task(review())
        return self._answers[right]

    def _problems(self, refused: list[Right]) -> Iterator[Problem]:
        """One for the kinds that lack the same verbs in the same place."""
        by_kind = grouped(refused, lambda right: right._replace(verb=""))
        alike = grouped(by_kind, lambda k: (k.namespace, k.name, *(r.verb for r in by_kind[k])))
        for (namespace, name, *verbs), kinds in alike.items():
            names = [f"{kind.resource}.{kind.group}".rstrip(".") for kind in kinds]
            what = f"{', '.join(names)} {name}".rstrip()
            where = f"in namespace {namespace}" if namespace else "across the cluster"
            rule = [f"--verb={','.join(verbs)}", f"--resource={','.join(names)}"]
            rule += [f"--resource-name={name}"] if name else []
            yield Problem(
                f"{self.user} may not {', '.join(verbs)} {what} {where}",
                remedy=f"To grant that: {self._grant(namespace, rule)}",
            )

    def _grant(self, namespace: str, rule: list[str]) -> str:
        kind, place = ("role", ["-n", namespace]) if namespace else ("clusterrole", [])
        name = f"reconciler-{digest([self.user, rule], 3)}"
        binding = [f"--{kind}={name}", f"--user={self.user}"]
        return " && ".join(
            shlex.join(["kubectl", "create", what, name, *place, *flags])
            for what, flags in ((kind, rule), (f"{kind}binding", binding))
        )
