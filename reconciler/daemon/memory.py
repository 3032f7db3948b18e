"""Returns to the system what a large pass has freed."""

import ctypes

# Only glibc has this, and only glibc needs it: it keeps freed pages below the top of its heaps.
_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def give_back_memory() -> None:
    if _trim:
        _trim(0)
