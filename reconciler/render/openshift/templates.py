"""Replaces each Template and ProcessTemplate of a render by its objects."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig, format_path
from reconciler.model.objects import FieldPath, Manifest
from reconciler.render.interface import Rendered, Request
from reconciler.render.openshift import documents
from reconciler.render.openshift.generated import Ledger
from reconciler.render.openshift.instances import Finder, Instance, is_processed
from reconciler.render.openshift.legacy import with_group
from reconciler.render.openshift.lookalikes import NewName, refuse_lookalikes
from reconciler.render.openshift.predecessors import Predecessors
from reconciler.render.openshift.substitution import references
from reconciler.render.openshift.template import covers, identity
from reconciler.render.openshift.values import Generator, fixed_values
from reconciler.render.problems import Problems
from reconciler.render.secret_fields import scrubbed, telling
from reconciler.render.shape import check_shape, is_instruction, is_template


def expand(rendered: Rendered, request: Request) -> Rendered:
    ledger = Ledger(request)
    try:
        return ledger.added_to(_expanded(rendered, request, ledger))
    except ReconcilerError as error:
        raise scrubbed(error, ledger.secrets) from None  # A parameter may have become a key.


def _expanded(rendered: Rendered, request: Request, ledger: Ledger) -> Rendered:
    instances = Finder(rendered.manifests, request, ledger).instances()
    titles = Counter(instance.title for instance in instances.values())
    live = Predecessors(request.view, request.app) if request.view else None
    manifests: list[Manifest] = []
    printed = list(rendered.printed)
    new_names: list[NewName] = []
    problems = Problems()
    for index, manifest in enumerate(rendered.manifests):
        if instance := instances.get(index):
            generator = Generator(instance, request, ledger, live, titles[instance.title] == 1)
            with problems, documents.blamed(manifest):
                made = _process(instance, generator, ledger)
                (printed if instance.state == "rendered" else manifests).extend(made)
            new_names += generator.new_names
        elif not is_template(manifest.body):
            manifests.append(manifest)
        elif not is_processed(manifest):
            manifests.append(replace(manifest, body=with_group(manifest.body)))
    problems.check()
    if live and new_names:
        refuse_lookalikes(new_names, manifests, live)
    return replace(rendered, manifests=tuple(manifests), printed=tuple(printed))


def _process(instance: Instance, generator: Generator, ledger: Ledger) -> Iterator[Manifest]:
    template = instance.template
    values, expressions = fixed_values(instance)
    generated = generator.settle(values, expressions)
    encrypted = instance.secret | {
        name
        for name, parameter in template.parameters.items()
        if name not in instance.given and covers(template.source.secret_paths, parameter.path)
    }
    ledger.secrets |= telling(values.get(name) for name in encrypted)
    values, secret = values | generated, encrypted | generated.keys()
    never_drawn = expressions.keys() - generated.keys()
    for place, written in template.objects.items():
        if any(name in never_drawn for _, name in references(identity(written))):
            continue  # Absent, and its name was never generated: there is nothing to remove.
        yield _finished(template.manifest(place, values, secret), place, instance)


def _finished(manifest: Manifest, place: FieldPath, instance: Instance) -> Manifest:
    body = identity(manifest.body) if instance.state == "absent" else manifest.body
    try:
        check_shape(body, manifest.origin)
    except ReconcilerError as error:
        problem = error.problems[0]
        message = f"{format_path(place)}: {problem.message}"
        raise documents.refusal(instance.document, message, problem.remedy) from None
    if is_instruction(manifest.body, "ProcessTemplate"):
        raise ValueError(f"{format_path(place)}: a Template cannot hold a ProcessTemplate")
    if instance.state == "absent" and is_instruction(manifest.body, "Router"):
        body = manifest.body  # Its spec says which account to remove.
    return replace(
        instance.placed(body),
        secret_paths=tuple(p for p in manifest.secret_paths if dig(body, *p) is not None),
        volatile_paths=tuple(p for p in manifest.volatile_paths if dig(body, *p) is not None),
    )
