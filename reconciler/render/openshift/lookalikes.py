"""Refuses to draw a name while a live object may already have one that was drawn earlier.

A new name would leave that object behind, with every password in it. Nor can it be taken over: a
name that fits an expression may as well be another instance's, or fit by chance.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from reconciler.model.objects import Key, Manifest
from reconciler.render.openshift import documents, recovery
from reconciler.render.openshift.expression import Expression
from reconciler.render.openshift.instances import Instance
from reconciler.render.openshift.predecessors import Predecessors
from reconciler.render.problems import Problems


@dataclass(frozen=True)
class NewName:
    """An object whose name got newly drawn values. In `marked`, markers stand for them."""

    instance: Instance
    marked: Manifest
    drawn: Mapping[str, Expression]


def refuse_lookalikes(
    new_names: Sequence[NewName], manifests: Sequence[Manifest], live: Predecessors
) -> None:
    """`manifests` are all of the render: a live object that is one of them is accounted for."""
    own = set(map(live.key_of, manifests))
    problems = Problems()
    for new in new_names:
        with problems:
            _check(new, own, live)
    problems.check()


def _check(new: NewName, own: set[Key], live: Predecessors) -> None:
    key = live.key_of(new.marked)
    names = " and ".join(sorted(recovery.names_in(key.name, new.drawn)))
    if not names:
        return  # An edit gives it a fixed name.
    pattern = recovery.pattern_of(key.name, new.drawn)

    def fits(name: str) -> bool:
        return bool(pattern.fullmatch(name)) and key._replace(name=name) not in own

    if found := live.first_named(new.marked, fits):
        raise documents.refusal(
            new.instance.document,
            f"{found} may be its object, and a newly generated {names} would leave it behind",
            f"To adopt it, give {names} the value in that name; to make another, any other value. "
            f"{new.instance.how_to_give}",
        )
