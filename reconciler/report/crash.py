"""A fault of our own, reported with where it happened and without the data that it was handling."""

import traceback


def crash_report(error: BaseException) -> str:
    """An exception's message can quote a secret, so only the operating system's is shown."""
    frames = traceback.extract_tb(error.__traceback__)
    places = " > ".join(f"{frame.name}:{frame.lineno}" for frame in frames[-6:])
    if isinstance(error, OSError):
        return f"error: {error}"
    where = f"{frames[-1].filename} ({places})"
    return f"internal error: {type(error).__name__} in {where}. Please report it."
