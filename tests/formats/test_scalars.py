import json

import pytest

from reconciler.formats.yaml_reader import read_value
from reconciler.model.errors import ReconcilerError
from tests.support.paths import CASES

ROWS = json.loads((CASES / "yaml_scalars.json").read_text())


@pytest.mark.parametrize("row", ROWS, ids=lambda row: ascii(row["yaml"]))
def test_text_means_what_it_means_to_kubectl(row):
    text = f"{row['yaml']}: x\n" if row.get("key") else f"v: {row['yaml']}\n"
    if row.get("error") or row["yaml"] == "{a: 1, a: 2}":
        with pytest.raises(ReconcilerError, match=r"^a\.yaml:1: "):
            read_value(text.encode(), "a.yaml")
        return
    ((key, value),) = read_value(text.encode(), "a.yaml").items()
    expected = row["json"]
    if type(expected) is int and not -(2**63) <= expected < 2**63:
        expected = float(expected)
    assert repr(key if row.get("key") else value) == repr(expected)
