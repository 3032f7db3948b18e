import pytest

from reconciler.plan.diff import any_item, differences

A, B = {"name": "a", "v": 1}, {"name": "b", "v": 2}


@pytest.mark.parametrize(
    ("before", "after", "found"),
    [
        ({"a": 1}, {"a": 1.0}, []),
        ({"a": 1}, {"a": True}, [("changed", "a")]),
        ({"a": {"b": [0]}}, {"a": {"b": [False]}}, [("changed", "a", "b", 0)]),
        ({"a": None}, {}, [("removed", "a")]),
        ({}, {"data": {"a": "1", "b": "2"}}, [("added", "data", "a"), ("added", "data", "b")]),
        ([B], [A, B], [("added", "name=a")]),
        ([A, B], [A, {**B, "v": 3}], [("changed", "name=b", "v")]),
        ([A, B], [B, A], [("changed",)]),
        ([A, A], [A, {**A, "v": 3}], [("changed", 1, "v")]),
        ([1, 2], [1], [("changed",)]),
    ],
)
def test_differences(before, after, found):
    assert [(change.how, *change.path) for change in differences(before, after)] == found


def test_an_index_becomes_a_name_or_a_wildcard():
    assert any_item({"env": [A, B]}, ("env", 1, "v")) == ("env", "name=b", "v")
    assert any_item({"args": ["x"]}, ("args", 0)) == ("args", "*")
