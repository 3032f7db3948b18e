"""A window that is not the config's own, and so must never widen what the config allows."""

from dataclasses import dataclass

from reconciler.settings.schema import Window


@dataclass(frozen=True)
class ImposedWindow(Window):
    # Of the allow windows that share this, one must be open.
    by: str = ""


def imposer_of(window: Window) -> str:
    return window.by if isinstance(window, ImposedWindow) else ""
