"""How a sync is going, on stderr: live on a terminal, and plain lines elsewhere."""

import contextlib
import functools
import sys
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from reconciler.apply.ledger import Progress
from reconciler.cli.output import say
from reconciler.model.health import Verdict
from reconciler.model.objects import Key
from reconciler.model.results import Action
from reconciler.report.wording import PAST, counted, printable
from reconciler.settings.placement import Slot

if TYPE_CHECKING:
    from rich.progress import Progress as Bars
    from rich.progress import TaskID

_SECONDS_BETWEEN_LINES = 2


@contextlib.contextmanager
def showing_progress(*, verbose: bool) -> Iterator[Callable[[Slot], Progress]]:
    if verbose or not sys.stderr.isatty():
        yield lambda slot: _Lines(slot, verbose)
        return
    with contextlib.ExitStack() as stack:
        # Rich is imported at the first write, so a pass with nothing to do never pays for it.
        bars = functools.cache(lambda: stack.enter_context(_make_bars()))
        yield lambda slot: _Bar(slot, bars)


class _Counting(Progress):
    def __init__(self, slot: Slot) -> None:
        # A child app's key has its cluster in it already, where its parent is in several.
        name = "@".join(filter(None, (slot.app.partition("@")[0], slot.cluster)))
        self._prefix = f"{name}: " if name else ""
        self._total = 0
        self._done = 0

    def planned(self, writes: int) -> None:
        self._total = writes
        if writes:
            self._show(f"applying {counted(writes, 'change')}", milestone=True)

    def did(self, action: Action, key: Key) -> None:
        self._done += 1
        self._show(f"{PAST[action]} {key} ({self._done} of {self._total})", milestone=False)

    def waiting(self, left: int, key: Key, verdict: Verdict) -> None:
        others = f" and {left - 1} more" if left > 1 else ""
        self._show(f"waiting for {key}{others}: {verdict.message}", milestone=False)

    def _show(self, text: str, *, milestone: bool) -> None:
        raise NotImplementedError


class _Lines(_Counting):
    def __init__(self, slot: Slot, verbose: bool) -> None:
        super().__init__(slot)
        self._verbose = verbose
        self._last = 0.0
        self._waiting = False

    def waiting(self, left: int, key: Key, verdict: Verdict) -> None:
        if not self._waiting:  # The first wait always shows: it may be followed by long silence.
            self._waiting, self._last = True, 0
        super().waiting(left, key, verdict)

    def _show(self, text: str, *, milestone: bool) -> None:
        now = time.monotonic()
        if milestone or self._verbose or now - self._last > _SECONDS_BETWEEN_LINES:
            self._last = now
            say(printable(self._prefix + text), err=True)


class _Bar(_Counting):
    def __init__(self, slot: Slot, bars: Callable[[], "Bars"]) -> None:
        super().__init__(slot)
        self._bars = bars
        self._task: TaskID | None = None

    def _show(self, text: str, *, milestone: bool) -> None:
        bars = self._bars()
        if self._task is None:
            self._task = bars.add_task("", total=None)
        description = printable(self._prefix + text).replace("\n", " ")
        # One more than there are writes, so that the bar stays alive through the waits.
        bars.update(
            self._task, description=description, completed=self._done, total=self._total + 1
        )


def _make_bars() -> "Bars":
    from rich import progress
    from rich.console import Console
    from rich.table import Column

    text = Column(no_wrap=True, overflow="ellipsis", ratio=1)
    return progress.Progress(
        progress.SpinnerColumn(),
        progress.BarColumn(20),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False, table_column=text),
        console=Console(stderr=True),
        transient=True,
        expand=True,
    )
