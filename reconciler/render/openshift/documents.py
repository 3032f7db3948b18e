"""What Templates, ProcessTemplates and Routers share: each stands for other objects."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.fields import dig, format_path, with_field
from reconciler.model.objects import FieldPath, Key, Manifest, Obj
from reconciler.model.options import PREFIX, Options, State, options_of
from reconciler.render.interface import Request
from reconciler.render.openshift.beside import written_at
from reconciler.render.openshift.strict import Spec, fill

_ANNOTATIONS = ("metadata", "annotations")
_NOT_INHERITED = {PREFIX + name for name in ("process", "owner", "replicas-before-stop")}


def title(document: Manifest) -> str:
    key = Key.of(document.body)
    return f"{key.kind} {key.name or ''}".strip()


def refusal(document: Manifest, message: str, remedy: str = "") -> ReconcilerError:
    return ReconcilerError(f"{title(document)}: {message}", document.origin, remedy=remedy)


@contextmanager
def blamed(document: Manifest) -> Iterator[None]:
    """Turns a ValueError into an error that names the document."""
    try:
        yield
    except ValueError as error:
        raise refusal(document, str(error)) from None


def spec_of(document: Manifest, section: type[Spec], request: Request) -> Spec:
    spec, mistakes = fill(document.body, section)
    if spec is not None:
        return spec
    problems = []
    for path, message, remedy in mistakes[:20]:
        origin, _ = written_at(document, path, request)
        text = f"{title(document)}: {format_path(path)}: {message}"
        problems.append(Problem(text, origin, remedy=remedy))
    raise ReconcilerError.of(*problems)


def state_of(document: Manifest, request: Request) -> State:
    return options_of(document, Options(state=request.app.state)).state


def default_namespace(request: Request) -> str:
    return request.app.namespace or "default"


def namespace_of(manifest: Manifest, request: Request) -> str:
    return Key.of(manifest.body).namespace or default_namespace(request)


def part_of(document: Manifest, path: FieldPath) -> Manifest:
    """A mapping inside a document, with the marks that fall in it."""

    def inside(marks: tuple[FieldPath, ...]) -> tuple[FieldPath, ...]:
        return tuple(m[len(path) :] for m in marks if m[: len(path)] == path[: len(m)])

    return replace(
        document,
        body=dig(document.body, *path),
        secret_paths=inside(document.secret_paths),
        volatile_paths=inside(document.volatile_paths),
    )


def made_by(document: Manifest, body: Obj, absent: bool) -> Manifest:
    """One of a document's objects. The document's `reconciler.dev/` settings are its defaults."""
    inherited = {
        name: text
        for name, text in (dig(document.body, *_ANNOTATIONS) or {}).items()
        if name.startswith(PREFIX) and name not in _NOT_INHERITED
    }
    runs_pods = dig(body, "spec", "template") or dig(body, "spec", "jobTemplate")
    if options_of(document, Options()).state == State.STOPPED and not runs_pods:
        inherited[PREFIX + "state"] = State.PRESENT.value
    forced = {PREFIX + "state": State.ABSENT.value} if absent else {}
    if inherited or forced:
        body = with_field(body, _ANNOTATIONS, inherited | (dig(body, *_ANNOTATIONS) or {}) | forced)
    return replace(document, body=body, secret_paths=(), volatile_paths=())
