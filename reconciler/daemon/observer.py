"""How metrics, notifications and the page hear what the workers do."""

from reconciler.daemon.worker import Worker
from reconciler.model.results import Result


class Observer:
    """These do nothing, so that each observer overrides only what it needs."""

    def finished(self, worker: Worker, result: Result, before: Result | None) -> None:
        """A pass has ended, or the app's cluster could not be reached."""

    def changed(self, worker: Worker) -> None:
        """Anything about the app may look different now: its state, record or objects' health."""
