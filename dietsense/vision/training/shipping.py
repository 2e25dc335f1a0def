"""Encode the shipped names again, after a change to the menu: python -m dietsense.vision.training.shipping

Only new names go through the text model.
"""

from dietsense.foods.catalogue import MenuEntry, default_menu, fndds_names
from dietsense.networks.weights import fetch
from dietsense.runtime import DEFAULT_RUNTIME
from dietsense.vision.encoders.encoding import EncoderId
from dietsense.vision.encoders.names.prompts import (
    ANY_FOOD,
    HELPINGS,
    NOT_FOOD,
    PLATES,
    prompt,
    prompt_vectors,
    write_shipped,
)
from dietsense.vision.encoders.names.scene_prompts import SCENE_PROMPTS


def main() -> None:
    """Write the vectors of the default menu's prompts and of FNDDS's names into the package."""
    encoder = EncoderId("siglip2", fetch("siglip2", None).sha256)
    names = [prompt(entry.text) for entry in default_menu().values()]
    lists = {
        "menu": [*names, *PLATES, *ANY_FOOD, *NOT_FOOD, *HELPINGS, *SCENE_PROMPTS],
        "fndds": [prompt(MenuEntry(name).text) for name in fndds_names()],
    }
    for name, prompts in lists.items():
        write_shipped(name, prompts, prompt_vectors(prompts, encoder, DEFAULT_RUNTIME))


if __name__ == "__main__":
    main()
