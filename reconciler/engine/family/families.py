"""Fits child apps into a fleet: their keys in its config, and what comes before their passes."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from reconciler.engine.endings import has_landed
from reconciler.engine.family.family import Family, RootBrokenError
from reconciler.engine.instance import Instance
from reconciler.engine.planning import Mode
from reconciler.health.judge import Judge, subject_of
from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.results import Result
from reconciler.settings.placement import Slot, slots_of
from reconciler.settings.schema import App, Config, HealthRule

if TYPE_CHECKING:
    from reconciler.engine.fleet import Fleet


class Families:
    def __init__(self, fleet: "Fleet", changed: Callable[[], None]) -> None:
        self._fleet = fleet
        self._changed = changed
        self._families: dict[Slot, Family] = {}
        # For each child, the configured app that it comes from.
        self.roots: dict[Slot, Slot] = {}

    def children(self, config: Config) -> dict[str, App]:
        """The apps to add to a config that has the configured ones."""
        slots = [slot for slot in slots_of(config) if config.apps[slot.app].expand]
        self._families = {slot: self._families.get(slot) or Family() for slot in slots}
        self.roots, apps = {}, {}
        for root, family in self._families.items():
            for name, app in family.children.items():
                key = _key(config, root, name)
                apps[key] = _placed(app, root, family, config)
                self.roots[Slot(key, root.cluster)] = root
        return apps

    def _family_of(self, slot: Slot) -> Family | None:
        return self._families.get(self.roots.get(slot, slot))

    def doubt(self, slot: Slot, *, renders_too: bool = False) -> None:
        """The next pass of any app of this one's family reads the definitions again."""
        if family := self._family_of(slot):
            family.stale = True
            if renders_too:
                family.forget_renders()

    async def before_pass(self, slot: Slot, mode: Mode) -> Result | None:
        """A result, where there is to be no pass."""
        fleet, root = self._fleet, self.roots.get(slot, slot)
        app = fleet.config.apps[slot.app]
        if not mode.stay:
            await self._regrow(root, mode, always=slot == root)
        if not app.lineage:
            if family := self._families.get(root):
                (await fleet.instance(root)).children = family.parents
            return None
        result = Result(app.name, (await fleet.connection(slot.cluster)).name, dry_run=mode.dry_run)
        if fleet.config.apps.get(slot.app) != app:
            return replace(result, superseded=True)
        if app.lineage.recipe is None:
            await _stay_at_source(await fleet.instance(slot))
        why = "is suspended" if app.lineage.suspended else self._paused(app, root)
        return replace(result, notes=(Problem(f"{app.lineage.title} {why}"),)) if why else None

    async def after_pass(self, slot: Slot, result: Result) -> None:
        instance, family = self._fleet.instances.get(slot), self._family_of(slot)
        if not (instance and family) or result.dry_run:
            return
        lineage, record = instance.app.lineage, instance.store.record
        if lineage is None:
            await family.save(instance)
        elif lineage.recipe:
            _note_landing(family, instance, result)
        elif record and not (record.members or result.errors):
            # A child whose definition and objects have both gone leaves no record behind.
            await instance.store.erase()
            instance.expire()
            self.doubt(slot)

    def former(self, slot: Slot) -> Instance | None:
        """The child under the last definition that landed, if it has another one now."""
        instance, family = self._fleet.instances.get(slot), self._family_of(slot)
        if not (instance and family and instance.app.lineage and instance.app.lineage.recipe):
            return None
        if (former := family.landed.get(instance.app.name, instance)) is instance:
            return None
        former.store = instance.store
        former.expire()
        return former

    async def catch_up(self, cluster: str) -> None:
        """So that an object which moves to a child of any app is known to be wanted."""
        for root in [root for root in self._families if root.cluster == cluster]:
            with contextlib.suppress(ReconcilerError):  # Its own pass reports that.
                await self._regrow(root, Mode(), always=False)

    async def _regrow(self, root: Slot, mode: Mode, *, always: bool) -> None:
        if (family := self._families.get(root)) is None:
            return
        async with family.lock:
            if not (always or family.stale):
                return
            before, moved, family.stale = family.children, family.stale, False
            try:
                instance = await self._fleet.instance(root)
                if moved:
                    _align_heads(family, instance)
                await family.regrow(instance, or_last_good=mode.enforce_last_good)
            except RootBrokenError:
                return
            except BaseException:
                family.stale = True
                raise
            if family.children != before:
                self._changed()

    def _paused(self, app: App, root: Slot) -> str:
        """A pause must also hold back changes to the definitions that the paused app renders."""
        assert app.lineage
        config, names = self._fleet.config, app.lineage.ancestors
        above = [root, *(Slot(_key(config, root, name), root.cluster) for name in names[1:])]
        for instance in filter(None, map(self._fleet.instances.get, above)):
            if (pause := instance.memory.orders.pause) and pause.active:
                return f"waits while {instance.app.name} is paused"
        return ""

    def judge(self, slot: Slot) -> Judge:
        lineage = self._fleet.config.apps[slot.app].lineage
        if not lineage or not lineage.health:
            return self._fleet.judge
        return _judge_of((*self._fleet.config.health, *lineage.health))


async def _stay_at_source(gone: Instance) -> None:
    """It has no repo now, which is no change of repo: its objects may have moved within the old."""
    with contextlib.suppress(ReconcilerError):  # Its pass reports that.
        await gone.loaded()
    if record := gone.store.record:
        gone.source = record.source


def _note_landing(family: Family, instance: Instance, result: Result) -> None:
    """As with a revision, a definition is good once it has been applied, healthy or not."""
    former = family.landed.get(instance.app.name)
    own = instance.last_good and not (former and former.last_good is instance.last_good)
    if own and has_landed(replace(result, errors=(), superseded=False)):
        family.landed[instance.app.name] = instance


def _align_heads(family: Family, root: Instance) -> None:
    """One commit may reach a repo under two names, such as HEAD and main, a moment apart.

    An object that moves in it would look deleted to the app that hears of it first.
    """
    apps = [root.app, *(app for app in family.children.values() if app.repo == root.app.repo)]
    if len(by_ref := {app.ref: app for app in apps}) > 1:
        for app in by_ref.values():
            root.repos.forget(app)


@functools.lru_cache(256)
def _judge_of(rules: tuple[HealthRule, ...]) -> Judge:
    """The later rule for a kind wins."""
    return Judge(list({subject_of(rule): rule for rule in rules}.values()))


def _key(config: Config, root: Slot, name: str) -> str:
    """Each cluster has children of its own, since its variables may change the definitions."""
    return f"{name}@{root.cluster}" if len(config.apps[root.app].cluster) > 1 else name


def _placed(app: App, root: Slot, family: Family, config: Config) -> App:
    assert app.lineage

    def keys(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(_key(config, root, name) for name in names if name in family.children)

    return replace(
        app,
        cluster=(root.cluster,),
        depends_on=(root.app, *keys(app.depends_on)),
        lineage=replace(app.lineage, after=keys(app.lineage.after)),
    )
