"""Sets the interpreter up for a command that is mostly start-up, or for the daemon."""

import gc
import sys

_USUAL_TURN = sys.getswitchinterval()


def prepare_short_run() -> None:
    """Before the imports. A pass makes next to no cycles; looking for them is a fifth of it."""
    gc.set_threshold(500_000, 50, 50)
    # The thread that runs Git waits this long for its turn, several times for each command.
    sys.setswitchinterval(0.0005)


def prepare_long_run() -> None:
    """After the imports: what they made lives for ever, and need not be searched for cycles."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
    sys.setswitchinterval(_USUAL_TURN)
