"""Goes the way of a pass as far as it can without writing. One failure hides no unrelated one."""

from dataclasses import replace

from reconciler.doctor import rights
from reconciler.doctor.files import read_family
from reconciler.doctor.findings import Finding
from reconciler.doctor.rights import Reviewer, Right
from reconciler.engine.fleet import Fleet
from reconciler.engine.instance import Instance
from reconciler.inventory.items import SERVICES
from reconciler.kube.connection import Connection
from reconciler.kube.discovery import EVENTS, PODS
from reconciler.kube.errors import ApiError
from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.fields import dig
from reconciler.model.objects import CRD, Manifest
from reconciler.model.tasks import each
from reconciler.plan.targets import resolve
from reconciler.render.interface import Rendered
from reconciler.render.selection import parse_selection
from reconciler.report.secrets import Concealer
from reconciler.settings.placement import Slot, chosen_clusters, record_namespace
from reconciler.settings.schema import App


async def examine(fleet: Fleet) -> list[Finding]:
    names = chosen_clusters(fleet.config)
    parts = await each(names, lambda name: _Examination(fleet, name).run())
    return list(dict.fromkeys(finding for part in parts for finding in part))


class _Examination:
    """Of one cluster and its apps."""

    def __init__(self, fleet: Fleet, cluster: str) -> None:
        self._fleet, self._cluster = fleet, cluster
        self._slots = [slot for slot in fleet.slots if slot.cluster == cluster]
        self._in = f" in {cluster}" if cluster else ""
        self._reviewers: dict[str, Reviewer] = {}

    async def run(self) -> list[Finding]:
        findings = await self._of_cluster()
        connected = not findings[0].errors
        families = await each(
            self._slots, lambda slot: read_family(self._fleet, slot, connected=connected)
        )
        # An app may use kinds that another one brings.
        renders = [app.rendered for family in families for app in family if app.rendered]
        crds = [m for rendered in renders for m in rendered.manifests if m.body["kind"] == CRD[1]]
        for slot, family in zip(self._slots, families, strict=True):
            for read in family:
                findings += read.findings
                if connected and read.rendered:
                    findings.append(await self._of_objects(read.app, slot, read.rendered, crds))
        return findings

    async def _of_cluster(self) -> list[Finding]:
        subject = f"cluster {self._cluster}".rstrip()
        try:
            connection = await self._fleet.connection(self._cluster)
            await connection.discovery.catalog()
            version = (await connection.client.request("GET", "/version")).body["gitVersion"]
            user = await _user_of(connection)
            self._reviewers[""] = Reviewer(connection.client, user)
            own = await self._of_own_rights(connection)
        except ReconcilerError as error:
            return [Finding(subject, errors=error.problems)]
        host = connection.client.login.credentials.host
        return [Finding(subject, f"{host} is {version}, and knows us as {user}"), *own]

    async def _of_own_rights(self, connection: Connection) -> list[Finding]:
        config, missing = self._fleet.config, self._reviewers[""].missing
        findings = []
        for namespace in sorted({record_namespace(config, slot) for slot in self._slots}):
            needed = rights.for_record(namespace)
            needed |= await rights.for_namespace(connection.client, namespace)
            summary = f"can be kept in namespace {namespace}"
            errors = tuple(
                replace(p, message=f"{p.message}. Set record_namespace to another, or allow it")
                for p in await missing(needed)
            )
            findings.append(Finding(f"records{self._in}", summary, errors))
        if config.inventory.path:
            needed = {
                right
                for kind in (PODS, SERVICES)
                for namespace in connection.cluster.namespaces or ("",)
                for right in rights.rights(("list", "watch"), kind, namespace)
            }
            summary = "holds the pods and Services that can be listed"
            findings.append(Finding(f"inventory{self._in}", summary, (), await missing(needed)))
        return findings

    async def _of_objects(
        self, app: App, slot: Slot, rendered: Rendered, crds: list[Manifest]
    ) -> Finding:
        instance = await self._fleet.instance(slot)
        if app.lineage:
            instance = Instance(
                app, instance.plain_connection, instance.store.namespace, instance.repos
            )
        reviewer = self._reviewers[""]
        warnings: tuple[Problem, ...] = ()
        try:
            # The daemon posts them as itself, and does without if it may not.
            events = rights.rights(["create"], EVENTS, instance.source.namespace)
            warnings = await reviewer.missing(events)
            errors = await reviewer.missing(_to_impersonate(instance.app))
            if not errors:
                reviewer = await self._reviewer_of(instance)
                errors = await reviewer.missing(await _needed_by(instance, rendered, crds))
        except ReconcilerError as error:
            errors = error.problems
        return Finding(
            f"{instance.app.name}{self._in}: rights",
            f"{reviewer.user} may manage its objects",
            tuple(map(Concealer(rendered.secrets).problem, errors)),
            warnings,
        )

    async def _reviewer_of(self, instance: Instance) -> Reviewer:
        app = instance.app
        key = f"{app.namespace} {app.service_account}" if app.service_account else ""
        if key not in self._reviewers:
            connection = instance.connection
            self._reviewers[key] = Reviewer(connection.client, await _user_of(connection))
        return self._reviewers[key]


async def _user_of(connection: Connection) -> str:
    path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
    try:
        reply = await connection.client.request("POST", path, body={})
    except ApiError as error:
        if error.code != 404:  # Served since Kubernetes 1.28.
            raise
        return "USER"
    return str(dig(reply.body, "status", "userInfo", "username"))


def _to_impersonate(app: App) -> set[Right]:
    if not app.service_account:
        return set()
    namespace, _, name = app.service_account.rpartition("/")
    return {Right("impersonate", "", "serviceaccounts", namespace or app.namespace or "", name)}


async def _needed_by(instance: Instance, rendered: Rendered, crds: list[Manifest]) -> set[Right]:
    connection, namespace = instance.connection, instance.source.namespace
    catalog = await connection.discovery.catalog()
    desired = resolve(rendered.manifests, catalog, instance.app.defaults(), namespace, crds)
    needed = {right for target in desired.targets.values() for right in rights.for_target(target)}
    if any(key.namespace == namespace for key in desired.targets):
        needed |= await rights.for_namespace(connection.client, namespace)
    for selection in map(parse_selection, desired.selections):
        needed |= rights.for_selection(selection, catalog.named(selection.resource), namespace)
    return needed
