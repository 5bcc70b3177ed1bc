"""Finding the sums in a model's working."""

import pytest

from reactcli.models.text.sums import sums_in


@pytest.mark.parametrize(
    ("text", "expression", "claim"),
    [
        ("She has 16 - 3 - 4 = 9 eggs.", "16 - 3 - 4", "9"),
        ("a total of $80,000 + $1,500.50 = $81,500.50.", "80000 + 1500.50", "81,500.50"),
        ("3 hours x 60 miles per hour = 180 miles", "3 * 60", "180"),
        ("630 dozens * $2/dozen = $1260/week", "630 * 2", "1260"),
        ("$7 (ticket) + $7 (popcorn) = $14.", "7 + 7", "14"),
        ("4 cats + 1 black cat = 5 cats", "4 + 1", "5"),
        ("Step 1: (5 × 4) ÷ 2 = 10", "(5 * 4) / 2", "10"),
        ("Costs:\n- 3*4=12", "3*4", "12"),
        ("180 - (30/100 * 180) = 180 - 54 = 126", "180 - 54", "126"),
        ("Profit = $10.5 - $3\nProfit = $7.5", "10.5 - 3", "7.5"),
        ("Profit = 10 - 3\n= 7", "10 - 3", "7"),
        ("12 / 3/4 = 16", "12 / (3/4)", "16"),
    ],
)
def test_a_sum_is_read(text, expression, claim):
    (found,) = sums_in(text)
    assert (found.expression, found.claim) == (expression, claim)
    assert text.startswith(found.lead + claim)


@pytest.mark.parametrize(
    "text",
    [
        "x + 5 - 2 = 12",
        "2y + 3 * 4 = 20",
        "3 + 4 = 2x",
        "3 y + 4 y = 14",
        "3 squared + 1 = 10",
        "5 less than that * 2 = 30",
        "2^3 + 1 = 9",
        "1 1/2 * 4 = 6",
        "7 / 2 = 3 1/2",
        "20% of 50 + 3 = 13",
        "50 * 20% + 3 * 4 = 22",
        "3:30 + 2 = 5:30",
        "sqrt(9) + 1 = 4",
        "2 feet + 6 inches = 30 inches",
        "$2 + 50 cents = $2.50",
        "Cost = 3 * 4\nPrice = 20",
    ],
)
def test_a_sum_that_could_be_misread_is_passed_over(text):
    assert sums_in(text) == []


@pytest.mark.parametrize(("claim", "agrees"), [("3.33", True), ("3", True), ("3.4", False), ("33", False)])
def test_rounding_is_no_slip(claim, agrees):
    (found,) = sums_in(f"10 / 3 = {claim}")
    assert found.agrees_with("3.333333333333") == agrees


def test_the_lead_ends_before_a_minus_sign():
    assert sums_in("So 3 - 5 = -$1.")[0].lead == "So 3 - 5 = "
