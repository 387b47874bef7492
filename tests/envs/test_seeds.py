import numpy as np
import pytest
from hypothesis import given, strategies as st

from simlab.envs.seeds import format_seeds, parse_seeds


@pytest.mark.parametrize("seeds", ["0,1,2,7", " 0 - 2 , 7, ", "0–2,7", [0, 1, 2, 7], np.array([0, 1, 2, 7])])
def test_seeds_are_read_as_people_write_them(seeds):
    assert parse_seeds(seeds) == [0, 1, 2, 7]


@given(st.lists(st.integers(0, 30), min_size=1, unique=True))
def test_written_seeds_read_back(seeds):
    assert parse_seeds(format_seeds(seeds, most=31)) == seeds


@pytest.mark.parametrize(
    ("seeds", "cause"),
    [
        ("", "from 1 to"),
        ("0-99999999999999", "10,000"),
        ("9-3", "backwards"),
        ("-1", "cannot read '-1'"),
        ("1.5", "cannot read"),
        ("0-5,3", "count twice: 3"),
        ([True], "whole number"),
        (1.0, "whole number"),
    ],
)
def test_bad_seeds_are_refused_with_the_cause(seeds, cause):
    with pytest.raises(ValueError, match=cause):
        parse_seeds(seeds)
