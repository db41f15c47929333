"""Lists of numbers on the command line."""

import pytest

from clues_eval.cli.options import numbers, sizes
from clues_eval.errors import InputError


def test_ranges_include_both_ends_and_mix_with_numbers():
    assert numbers("--splits", "1-3, 8,10 - 11,5-5") == [1, 2, 3, 8, 10, 11, 5]
    assert sizes("0,4-6,all") == [0, 4, 5, 6, "all"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("5-1", "write 1-5"),
        ("0-99999999999", "more than 10,000"),
        *((t, "such as 1-5,8") for t in ("-1", "1-", "1-2-3")),
    ],
)
def test_a_bad_range_is_refused_by_its_option(text, message):
    with pytest.raises(InputError, match=f"--seeds: .*{message}"):
        numbers("--seeds", text)
