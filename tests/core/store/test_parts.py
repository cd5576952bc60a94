import pyarrow as pa
import pytest

from syntope_core.io import parquet
from syntope_core.store.parts import Part

SCHEMA = pa.schema({"word": pa.string(), "margin": pa.float64()})


def test_a_misspelt_column_is_an_error(tmp_path):
    with pytest.raises(ValueError, match="no column margn, and nothing was given for margin"):
        Part(str(tmp_path / "part"), SCHEMA).write({"word": ["a"], "margn": [1.0]})
    assert not (tmp_path / "part").exists()


@pytest.mark.parametrize(("more", "margin"), [({}, None), ({"margin": [1.0], "id": [7]}, 1.0)])
def test_a_column_may_be_left_out_or_be_extra(tmp_path, more, margin):
    Part(uri := str(tmp_path / "part"), SCHEMA).write({"word": ["a"]} | more)
    assert parquet.read(uri).to_pylist() == [{"word": "a", "margin": margin}]
