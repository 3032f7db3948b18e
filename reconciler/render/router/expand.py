"""Replaces each Router document of a render by the router's objects."""

from collections.abc import Iterator
from dataclasses import replace

from reconciler.model.fields import dig, with_field, without_field
from reconciler.model.objects import Key, Manifest, Obj
from reconciler.model.options import PREFIX, Options, State, options_of
from reconciler.render.edits import edited
from reconciler.render.interface import Rendered, Request
from reconciler.render.openshift import documents
from reconciler.render.openshift.beside import read_beside
from reconciler.render.openshift.generated import Ledger
from reconciler.render.problems import Problems
from reconciler.render.router.certificate import certificate_of, pem_text
from reconciler.render.router.objects import WORKLOADS, Router, every_possible_part, objects_of
from reconciler.render.router.password import (
    LiveRouter,
    literal_variables,
    password_in_use,
    stats_password,
)
from reconciler.render.router.spec import RouterSpec, check
from reconciler.render.shape import is_instruction
from reconciler.settings.schema import Edit

_ANNOTATIONS = ("metadata", "annotations")
_POD_ACCOUNT = ("spec", "template", "spec", "serviceAccountName")


def expand(rendered: Rendered, request: Request) -> Rendered:
    ledger = Ledger(request)
    others: list[Manifest] = []
    parts: list[Manifest] = []
    removed: list[Manifest] = []
    problems = Problems()
    for manifest in rendered.manifests:
        if not is_instruction(manifest.body, "Router"):
            others.append(manifest)
            continue
        with problems, documents.blamed(manifest):
            router = _router(manifest, request)
            if State.ABSENT in (router.spec.state, documents.state_of(manifest, request)):
                removed += _removals(router, manifest)
            else:
                parts += _parts(router, manifest, request, ledger)
    problems.check()
    if not parts and not removed:
        return rendered
    return ledger.added_to(replace(rendered, manifests=_joined(others, parts, removed, request)))


def _router(document: Manifest, request: Request) -> Router:
    spec = documents.spec_of(document, RouterSpec, request)
    name = dig(document.body, "metadata", "name") or "router"
    return Router(name, documents.namespace_of(document, request), spec)


def as_it_runs(document: Manifest, request: Request) -> Obj:
    """The document with no setting but the live router's stats password. Raises ValueError."""
    router = _router(document, request)
    live = LiveRouter(router, document, request, _edits(router.spec))
    return {**document.body, "spec": {"statsPassword": password_in_use(router, live)}}


def _edits(spec: RouterSpec) -> list[Edit]:
    return [replace(edit, target=edit.target or spec.workload) for edit in spec.edits]


def _removals(router: Router, document: Manifest) -> Iterator[Manifest]:
    for body in every_possible_part(router):
        # Every pod of the namespace that names no account runs as this one.
        if (body["kind"], body["metadata"]["name"]) != ("ServiceAccount", "default"):
            yield documents.made_by(document, body, absent=True)


def _parts(
    router: Router, document: Manifest, request: Request, ledger: Ledger
) -> tuple[Manifest, ...]:
    def read(relative: str) -> str:
        return read_beside(document, relative, request).text

    spec, f5 = router.spec, router.spec.externalHost
    check(spec)
    edits = _edits(spec)
    live = LiveRouter(router, document, request, edits)
    router = replace(
        router,
        certificate=certificate_of(spec, read),
        f5_key=pem_text("privateKeyFile", f5.privateKeyFile, read)
        if f5 and f5.privateKeyFile
        else None,
        stats_password=stats_password(router, live, ledger),
        to_blank=literal_variables(router, live),
    )
    ledger.repeatable &= not router.to_blank
    hidden = [router.stats_password, router.f5_key, f5 and f5.password]
    hidden += [router.certificate.key] if router.certificate else []
    ledger.secrets.update(text for text in hidden if text)
    rolls = documents.state_of(document, request) in (State.PRESENT, State.LATEST)
    made = [
        documents.made_by(document, _reloaded(body) if rolls else body, absent=False)
        for body in objects_of(router)
    ]
    return edited(made, edits, router.namespace, document.origin)


def _reloaded(body: Obj) -> Obj:
    """A new certificate or password must roll the pods."""
    if body["kind"] in WORKLOADS:
        body = with_field(body, (*_ANNOTATIONS, PREFIX + "state"), State.RELOADED.value)
    return body


def _joined(
    others: list[Manifest], parts: list[Manifest], removed: list[Manifest], request: Request
) -> tuple[Manifest, ...]:
    """Settles what routers share with each other and with the rest of the repo."""

    def key_of(manifest: Manifest) -> Key:
        key = Key.of(manifest.body)
        if key.kind == "ClusterRoleBinding":
            return key
        return key._replace(namespace=documents.namespace_of(manifest, request))

    taken = set(map(key_of, others))
    # An account that the repo defines itself wins. Else it comes with the earliest of its routers.
    accounts: dict[Key, Manifest] = {}
    kept = []
    for part in sorted(parts, key=lambda part: options_of(part, Options()).wave):
        if part.body["kind"] == "ServiceAccount":
            first = accounts.setdefault(key_of(part), part)
            if key_of(part) in taken or (first is not part and _bare(first) == _bare(part)):
                continue
        kept.append(part)
    taken |= set(map(key_of, kept))
    for other in others:
        if account := dig(other.body, *_POD_ACCOUNT):
            taken.add(Key("", "ServiceAccount", key_of(other).namespace, str(account)))
    gone = {key_of(part): part for part in removed if key_of(part) not in taken}
    return (*others, *kept, *gone.values())


def _bare(account: Manifest) -> tuple[Obj, Obj]:
    """An account without the settings that it took over from its Router document."""
    annotations = dig(account.body, *_ANNOTATIONS) or {}
    own = {name: text for name, text in annotations.items() if not name.startswith(PREFIX)}
    return without_field(account.body, _ANNOTATIONS), own
