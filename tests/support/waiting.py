import time


def eventually(probe, timeout=60):
    """Polls until the probe returns something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(0.05)
    return value
