import json
import tracemalloc

import numpy as np
import pytest

from bnnbench.stan.run import write_json

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("dtype", ["f4", "f8", ">f8", "i4", "i8", "u1", bool])
@pytest.mark.parametrize("shape", [(), (0,), (0, 3), (3, 0), (4, 3), (40_000,), (9000, 5), (2, 3, 17_000)], ids=str)
def test_an_array_is_read_back_exactly_whatever_its_layout(dtype, shape, tmp_path):
    array = np.array(RANDOM.integers(3, size=shape) * 1.1, dtype)
    layouts = {"plain": array, "transposed": array.T, "strided": array[..., ::-2] if shape else array[()]}
    write_json(path := tmp_path / "data.json", layouts)
    assert json.loads(path.read_text()) == {name: values.tolist() for name, values in layouts.items()}
    assert "true" not in path.read_text()
    assert dtype in ("f4", "f8", ">f8") or "." not in path.read_text()


def test_plain_values_and_those_that_are_not_finite(tmp_path):
    write_json(path := tmp_path / "data.json", {"n": 3, "on": True, "sizes": (2, 1), "x": [np.nan, -np.inf]})
    assert path.read_text().replace(" ", "") == '{"n":3,"on":1,"sizes":[2,1],"x":[NaN,-Infinity]}'


def test_a_large_array_takes_little_memory(tmp_path):
    x = np.asfortranarray(RANDOM.random((100_000, 20), np.float32))
    tracemalloc.start()
    write_json(tmp_path / "data.json", {"x": x})
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert most < x.nbytes / 2
