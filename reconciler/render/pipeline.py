"""From an app's files to its objects. Any problem stops the whole render."""

from collections.abc import Sequence
from dataclasses import replace

from reconciler.formats import limits
from reconciler.formats.yaml_reader import gc_paused
from reconciler.model.errors import ReconcilerError, suggest
from reconciler.model.objects import HIDDEN, Key, Manifest
from reconciler.model.options import INSTRUCTION_API, PREFIX, Options, options_of
from reconciler.render.config_hashes import Entry, append_hashes, stamp_checksums
from reconciler.render.duplicates import without_duplicates
from reconciler.render.encrypted.ciphertext import refuse_ciphertext
from reconciler.render.interface import Rendered, Request
from reconciler.render.problems import Problems
from reconciler.render.secret_data import fold_string_data
from reconciler.render.secret_fields import mark_secrets, scrubbed
from reconciler.render.selection import is_selection, parse_selection
from reconciler.render.shape import check_shape, is_instruction, is_template
from reconciler.render.sources import render_sources
from reconciler.settings.schema import App

_INSTRUCTIONS = ["ProcessTemplate", "Router", "Selection"]


def render(request: Request) -> Rendered:
    """Raises ReconcilerError with the problems of every file."""
    request = replace(request, root=request.root.resolve())
    problems = Problems()
    rendered = Rendered()
    try:
        rendered = render_sources(request, problems)
        # With a file missing, an expansion would report faults that are not there.
        if not problems:
            for expand in (_expand_templates, _expand_routers, _apply_edits):
                if (expanded := expand(rendered, request)) is not rendered:
                    rendered = replace(expanded, plain=False)
        with gc_paused():
            return finished(rendered, request.app, problems)
    except ReconcilerError as error:
        raise scrubbed(error, rendered.secrets) from None


def _expand_templates(rendered: Rendered, request: Request) -> Rendered:
    bodies = (manifest.body for manifest in rendered.manifests)
    wanted = any(is_template(body) or is_instruction(body, "ProcessTemplate") for body in bodies)
    # Parameters that no template has are an error too.
    if not wanted and not request.app.parameters:
        return rendered
    from reconciler.render.openshift.templates import expand

    return expand(rendered, request)


def _expand_routers(rendered: Rendered, request: Request) -> Rendered:
    if not any(is_instruction(manifest.body, "Router") for manifest in rendered.manifests):
        return rendered
    from reconciler.render.router.expand import expand

    return expand(rendered, request)


def _apply_edits(rendered: Rendered, request: Request) -> Rendered:
    if not request.app.edits:
        return rendered
    from reconciler.render.edits import apply_edits

    return apply_edits(rendered, request)


def finished(rendered: Rendered, app: App, problems: Problems) -> Rendered:
    """The checks and last touches that every object gets, whatever made it."""
    if len(rendered.manifests) > limits.MAX_OBJECTS:
        raise ReconcilerError(limits.TOO_MANY, remedy="Split the app.")
    entries = _checked(rendered.manifests, app, problems)
    with problems:
        entries = _distinct(entries)
    problems.check()
    manifests = [entry.manifest for entry in stamp_checksums(append_hashes(entries))]
    return replace(
        rendered,
        manifests=mark_secrets(manifests, rendered.secrets),
        printed=mark_secrets(rendered.printed, rendered.secrets),
        skipped=tuple(dict.fromkeys(rendered.skipped)),
    )


def _checked(manifests: Sequence[Manifest], app: App, problems: Problems) -> list[Entry]:
    defaults = app.defaults()
    entries = []
    for manifest in manifests:
        with problems:
            check_shape(manifest.body, manifest.origin)  # Again: edits may have changed it.
            _check_instruction(manifest)
            refuse_ciphertext(manifest)
            key = Key.of(manifest.body)
            if not key.name and is_template(manifest.body):
                message = "a Template that is stored in the cluster needs a metadata.name"
                raise ReconcilerError(message, manifest.origin)
            key = Key(key.group, key.kind, key.namespace or app.namespace or "", key.name)
            entries.append(Entry(key, fold_string_data(manifest), _options(manifest, defaults)))
    return entries


def _options(manifest: Manifest, defaults: Options) -> Options:
    try:
        return options_of(manifest, defaults)
    except ReconcilerError as error:
        (problem,) = error.problems
        if not any(path[:2] == ("metadata", "annotations") for path in manifest.secret_paths):
            raise
        # What follows the annotation's name quotes parts of its value.
        subject, colon, _ = problem.message.partition(": ")
        message = f"{subject}: {HIDDEN} is not a valid value" if colon else subject
        raise ReconcilerError.of(replace(problem, message=message)) from None


def _distinct(entries: list[Entry]) -> list[Entry]:
    if len({entry.key for entry in entries}) == len(entries):
        return entries
    options = {(entry.key, entry.manifest.hook): entry.options for entry in entries}
    pairs = without_duplicates((entry.key, entry.manifest) for entry in entries)
    return [Entry(key, manifest, options[key, manifest.hook]) for key, manifest in pairs]


def _check_instruction(manifest: Manifest) -> None:
    version, kind = manifest.body.get("apiVersion", ""), manifest.body["kind"]
    if not f"{version}/".lower().startswith(PREFIX):
        return
    if version != INSTRUCTION_API:
        remedy = f"Use {INSTRUCTION_API}."
        raise ReconcilerError(f"unknown apiVersion {version}", manifest.origin, remedy=remedy)
    if kind not in _INSTRUCTIONS:
        remedy = suggest(kind, _INSTRUCTIONS)
        raise ReconcilerError(f"{version} has no kind {kind}", manifest.origin, remedy=remedy)
    if is_selection(manifest.body):
        parse_selection(manifest)
