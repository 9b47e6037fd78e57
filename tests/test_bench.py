import pytest

from bench.figures import Figure, side_by_side


@pytest.mark.parametrize(
    ("figure", "met", "row"),
    [
        (
            Figure("Up", [6, 90, 5], "By hand", [10, 10, 11], times=0.6),
            True,
            "| Up | 6.0 s (5.0 to 90.0) | By hand | 10.0 s (10.0 to 11.0) | 0.60 times | 0.6 | met |",
        ),
        (
            Figure("Add", [116], "By hand", [110], more=5),
            False,
            "| Add | 116 s | By hand | 110 s | +6.0 s | +5 s | **missed** |",
        ),
        (
            Figure("Memory", [500], under=500, unit="MB"),
            False,
            "| Memory | 500 MB |  |  |  | under 500 MB | **missed** |",
        ),
        (
            Figure("Slow link", [4], "No delay", [2]),
            True,
            "| Slow link | 4.0 s | No delay | 2.0 s | 2.00 times |  |  |",
        ),
    ],
)
def test_medians_are_held_against_the_target(figure, met, row):
    assert (figure.met, figure.row) == (met, row)


def test_each_side_goes_first_in_turn():
    order = []
    side_by_side(3, *(lambda name=name: order.append(name) for name in "abc"))
    assert "".join(order) == "abcbcacab"
