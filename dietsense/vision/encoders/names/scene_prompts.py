"""Sentences about a photo as a whole: whether it shows food, a package, whole pieces, or a drink's vessel."""

from dietsense.foods.catalogue import default_menu


def _photos_of(*texts: str) -> tuple[str, ...]:
    return tuple(f"a photo of {text}." for text in texts)


#: Beside a menu's names, these say that there is something to eat or drink.
EDIBLE = _photos_of(
    "a piece of fruit on a plate",
    "a pastry on a plate",
    "a small snack on a plate",
    "food in a bowl",
    "food in a plastic container",
    "a snack in a bag",
    "a drink in a cup",
)

#: Each product on the default menu, with the packages that it is sold in.
PACKAGES = {
    "milk": _photos_of("a carton of milk", "a bottle of milk"),
    "juice": _photos_of("a carton of fruit juice", "a carton of orange juice", "a bottle of juice"),
    "yogurt": _photos_of("a carton of yogurt", "a sealed pot of yogurt", "a package of flavored yoghurt"),
    "chocolate milk": _photos_of("a carton of chocolate milk"),
    "water": _photos_of("a bottle of water"),
    "cola": _photos_of("a can of cola", "a bottle of cola"),
    "soft drink": _photos_of("a can of soda", "a bottle of soda"),
    "sports drink": _photos_of("a bottle of sports drink"),
    "energy drink": _photos_of("a can of energy drink"),
    "iced tea": _photos_of("a bottle of iced tea"),
    "beer": _photos_of("a can of beer", "a bottle of beer"),
    "wine": _photos_of("a bottle of wine"),
    "potato chips": _photos_of("a sealed bag of potato chips"),
    "chocolate bar": _photos_of("a chocolate bar in its wrapper"),
    "granola bar": _photos_of("a granola bar in its wrapper"),
    "protein bar": _photos_of("a protein bar in its wrapper"),
    "candy": _photos_of("a sealed bag of candy"),
    "biscuit": _photos_of("a sealed packet of cookies"),
    "crackers": _photos_of("a box of crackers"),
    "breakfast cereal": _photos_of("a box of breakfast cereal"),
    "mixed nuts": _photos_of("a sealed packet of nuts"),
    "peanut butter": _photos_of("a closed jar of peanut butter with a label"),
    "jam": _photos_of("a closed jar of jam with a label"),
    "cheese": _photos_of("a sealed package of cheese"),
    "ice cream": _photos_of("a closed tub of ice cream with a label"),
}

#: The sentences for one piece of each food that comes in pieces.
ONE_PIECE = {
    entry.name: _photos_of(*(f"one {piece}" for piece in entry.pieces))
    for entry in default_menu().values()
    if entry.pieces
}

#: A number's sentences are averaged over these foods, so that what is left says how many, and not what.
_COUNTED = (
    ("apple", "apples"),
    ("cookie", "cookies"),
    ("egg", "eggs"),
    ("bread roll", "bread rolls"),
    ("plum", "plums"),
    ("muffin", "muffins"),
)
_NUMBERS = ("two", "three", "four", "five", "six")
#: The sentences for each number of whole pieces, from one up.
COUNTS = (
    _photos_of(*(f"one whole {one}" for one, _ in _COUNTED)),
    *(_photos_of(*(f"{number} whole {many}" for _, many in _COUNTED)) for number in _NUMBERS),
)
#: The sentences for food that cannot be counted, because there are too many pieces or they are cut up.
UNCOUNTED = (
    _photos_of(*(f"a pile of many {many}" for _, many in _COUNTED)),
    _photos_of(*(f"{many} cut into small pieces" for _, many in _COUNTED)),
    _photos_of(*(f"sliced {many}" for _, many in _COUNTED)),
)

#: The millilitres that each vessel is usually filled with, by its sentence. They are judged, not fitted. A carton
#: gives one glass.
VESSELS = {
    f"a photo of a drink in {vessel}.": millilitres
    for vessel, millilitres in (
        ("a shot glass", 45),
        ("a tiny espresso cup", 45),
        ("a wine glass", 150),
        ("a cup with a saucer", 180),
        ("a glass", 250),
        ("a carton", 250),
        ("a mug", 300),
        ("a can", 355),
        ("a takeaway cup", 355),
        ("a glass bottle", 355),
        ("a pint glass", 475),
        ("a plastic bottle", 500),
    )
}

_GROUPS = (EDIBLE, *PACKAGES.values(), *ONE_PIECE.values(), *COUNTS, *UNCOUNTED, tuple(VESSELS))
SCENE_PROMPTS = tuple(text for texts in _GROUPS for text in texts)
