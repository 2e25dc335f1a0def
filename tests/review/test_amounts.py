"""What the server makes of an amount while it is typed."""

import pytest

from dietsense.review.amounts import amount_offers, leftover_share
from dietsense.review.edits import TypedAmount, TypedLeftover

MEASURES = [("1 cup", 200.0), ("1 piece, large", 50.0), ("1 fl oz", 30.0)]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("", ["1 × 1 cup", "1 × 1 piece, large", "1 × 1 fl oz"]),
        ("150", ["150 g"]),
        ("2", ["2 g", "2 × 1 cup", "2 × 1 piece, large", "2 × 1 fl oz"]),
        ("0,2 kg", ["0,2 kg"]),
        ("5 oz", ["5 oz", "5 × 1 fl oz"]),
        ("1/2 oz", ["0.5 × 1 fl oz"]),
        ("cup", ["1 × 1 cup"]),
        ("1/3 Cup", ["0.33 × 1 cup"]),
        ("1 1/2 cups", ["1.5 × 1 cup"]),
        ("1½ cups", ["1.5 × 1 cup"]),
        ("2 large slices", ["2 × 1 piece, large"]),
        ("2 buckets", ["2 buckets"]),
        ("101 cups", ["101 cups"]),
        ("1/0 cup", ["1/0 cup"]),
        ("bucket", []),
        ("-5", []),
    ],
)
def test_offers_for_an_amount(text, labels):
    assert [offer["label"] for offer in amount_offers(TypedAmount(text, MEASURES))] == labels


@pytest.mark.parametrize(
    ("text", "served", "share"),
    [
        ("25", None, 0.25),
        ("0.5 %", None, 0.005),
        ("0,5", None, 0.5),
        ("1/4", None, 0.25),
        ("½", None, 0.5),
        ("40 g", 200, 0.2),
        ("0.1 kg", 200, 0.5),
        ("40 g", None, None),
        ("40 g", 0, None),
        ("300 g", 200, None),
        ("101", None, None),
        ("1/0", None, None),
        ("2 cups", 200, None),
        ("half", 200, None),
    ],
)
def test_the_share_that_was_left(text, served, share):
    assert leftover_share(TypedLeftover(text, served)) == share


def test_an_offer_is_saved_with_the_grams_that_it_showed(reviewer):
    food = reviewer.meal("12:00")["foods"][0]
    _, (offer, *_) = reviewer.send("api/amounts", {"text": "1/2 cup", "measures": food["measures"]})
    outcome = reviewer.edit("12:00", "weigh", food=0, measure=offer["measure"], count=offer["count"])
    assert outcome["meal"]["foods"][0]["served"] == pytest.approx(offer["grams"], abs=0.05)
    assert reviewer.send("api/leftover", {"text": 5})[0] == 400
