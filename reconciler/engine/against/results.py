"""Compares every chosen app with another revision. One app's failure does not hide another's."""

from collections.abc import Iterator
from pathlib import Path

from reconciler.engine.against.comparison import Comparison, Neighbours
from reconciler.engine.against.sides import Sides, render_sides
from reconciler.engine.naming import named
from reconciler.model.errors import ReconcilerError
from reconciler.model.results import Result
from reconciler.model.tasks import grouped
from reconciler.settings.placement import chosen_slots
from reconciler.settings.schema import Config
from reconciler.source.sources import Sources


def results_against(config: Config, ref: str, state_dir: Path) -> list[Result]:
    if not ref.strip():  # As from an unset variable in CI. It would mean the default branch.
        raise ReconcilerError("--against is empty", remedy="Give a branch, tag or commit.")
    sources, cache = Sources(state_dir / "git"), state_dir / "renders"
    results: list[Result] = []
    for cluster, slots in grouped(chosen_slots(config), lambda slot: slot.cluster).items():
        found: list[Sides] = []
        for app in (named(config.apps[slot.app]) for slot in slots):
            try:
                found += render_sides(app, config.clusters[cluster], ref, sources, cache)
            except ReconcilerError as error:
                found.append(Sides(app, problems=error.problems))
        results += _in_cluster(cluster, found)
    return results


def _in_cluster(cluster: str, found: list[Sides]) -> Iterator[Result]:
    compared = {sides.app.name: Comparison(sides) for sides in found if not sides.problems}
    owners = {
        key: name
        for name, comparison in compared.items()
        for key, wanted in comparison.after.items()
        if wanted.is_written
    }
    neighbours = Neighbours(owners, tuple(sides.app.name for sides in found if sides.problems))
    for sides in found:
        if sides.problems:
            yield Result(sides.app.name, cluster, dry_run=True, errors=sides.problems)
        else:
            yield compared[sides.app.name].result(cluster, neighbours)
