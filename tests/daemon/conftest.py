import pytest

from tests.support.estate import Estate, Receiver


@pytest.fixture(scope="module")
def shared(sandbox, tmp_path_factory):
    """One daemon for many tests. Its interval is an hour, so the schedule explains nothing."""
    estate = Estate(sandbox, tmp_path_factory.mktemp("shared"))
    with Receiver() as receiver:
        estate.notify(receiver)
        with estate.start():
            yield estate


@pytest.fixture
def estate(sandbox, tmp_path):
    """For tests that start daemons of their own."""
    return Estate(sandbox, tmp_path)


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running
