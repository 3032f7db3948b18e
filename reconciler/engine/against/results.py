"""Compares every chosen app with another revision. One app's failure does not hide another's."""

from dataclasses import replace
from pathlib import Path

from reconciler.engine.against.comparison import Comparison, Neighbours
from reconciler.engine.against.sides import render_sides
from reconciler.engine.naming import derived_name, source_of
from reconciler.model.errors import ReconcilerError
from reconciler.model.results import Result
from reconciler.model.tasks import grouped
from reconciler.settings.placement import Slot, chosen_slots
from reconciler.settings.schema import App, Config
from reconciler.source.sources import Sources


def results_against(config: Config, ref: str, state_dir: Path) -> list[Result]:
    if not ref.strip():  # As from an unset variable in CI. It would mean the default branch.
        raise ReconcilerError("--against is empty", remedy="Give a branch, tag or commit.")
    sources, slots = Sources(state_dir / "git"), chosen_slots(config)
    results: dict[Slot, Result] = {}
    for cluster, together in grouped(slots, lambda slot: slot.cluster).items():
        compared: dict[Slot, Comparison] = {}
        for slot in together:
            app = _named(config.apps[slot.app])
            try:
                sides = render_sides(
                    app, config.clusters[cluster], ref, sources, state_dir / "renders"
                )
                compared[slot] = Comparison(app, sides)
            except ReconcilerError as error:
                results[slot] = Result(app.name, cluster, dry_run=True, errors=error.problems)
        owners = {
            key: one.app.name
            for one in compared.values()
            for key, wanted in one.after.items()
            if wanted.is_written
        }
        neighbours = Neighbours(owners, tuple(s.app for s in together if s not in compared))
        results |= {slot: one.result(cluster, neighbours) for slot, one in compared.items()}
    return [results[slot] for slot in slots]


def _named(app: App) -> App:
    in_default = replace(app, namespace=app.namespace or "default")
    return replace(app, name=app.name or derived_name(source_of(in_default)))
