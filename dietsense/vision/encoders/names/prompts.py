"""A name's vector in SigLIP 2's space. The shipped names have theirs in the package. Only a new one loads a model."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from dietsense.networks.backends import load
from dietsense.networks.weights import SOURCES, fetch
from dietsense.runtime import Runtime
from dietsense.storage.store import Store, read_arrays, write_arrays
from dietsense.vision.encoders.encoding import EncoderId
from dietsense.vision.encoders.siglip2 import SHAPES

TEMPLATE = "a photo of {}, a type of food."
SHIPPED = Path(__file__).parent
#: What a photo may show in place of a dish, and in place of any food.
PLATES = tuple(
    TEMPLATE.format(text)
    for text in (
        "a plate with several separate foods",
        "a plate of meat with vegetables and side dishes",
        "a plate of mixed vegetables",
        "pieces of assorted fruit on a plate",
        "a breakfast plate with several foods",
        "a cafeteria plate with assorted food",
    )
)
ANY_FOOD = tuple(f"a photo of {text}." for text in ("food", "a meal on a plate", "a drink", "a snack", "fruit"))
NOT_FOOD = tuple(
    f"a photo of {text}."
    for text in (
        "an animal",
        "a person",
        "a landscape",
        "a plant",
        "a room",
        "a building",
        "a vehicle",
        "a household object",
        "a tool",
        "clothing",
        "a screenshot or a document",
        "an empty plate",
        "a toy",
        "a table",
    )
)
#: Pairs of a large and a small helping.
HELPINGS = tuple(
    TEMPLATE.format(text)
    for text in (
        "a large meal",
        "a small snack",
        "a huge portion of food",
        "a tiny portion of food",
        "a high-calorie meal",
        "a low-calorie meal",
        "a full plate heaped with food",
        "a nearly empty plate",
    )
)

_BATCH = 16


def prompt(text: str) -> str:
    """Return the sentence that the text model reads for a food's name or description, `text`."""
    return TEMPLATE.format(text.lower().replace("_", " "))


def prompt_vectors(prompts: Sequence[str], encoder: EncoderId, runtime: Runtime) -> np.ndarray:
    """Return the (prompts, width) unit vectors of `prompts`, in the space of the `encoder`.

    Those that are neither shipped nor cached are encoded where the `runtime` says, and kept in the cache.
    """
    by_id = dict(_shipped("menu", encoder.weights))
    if not by_id.keys() >= set(map(_prompt_id, prompts)):
        by_id |= _shipped("fndds", encoder.weights)
    store = Store.cached("names", {"weights": encoder.weights})
    for key in set(map(_prompt_id, prompts)) - by_id.keys():
        if stored := store.find(key.hex()):
            by_id[key] = stored["vector"]
    new = [text for text in dict.fromkeys(prompts) if _prompt_id(text) not in by_id]
    if new:
        for text, vector in zip(new, _encode(new, encoder, runtime), strict=True):
            store.put(_prompt_id(text).hex(), {"vector": vector})
            by_id[_prompt_id(text)] = vector
    vectors = np.array([by_id[_prompt_id(text)] for text in prompts], np.float32).reshape(
        len(prompts), -1 if prompts else 0
    )
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def mean_vectors(groups: Iterable[Sequence[str]], encoder: EncoderId, runtime: Runtime) -> np.ndarray:
    """Return a unit vector for each of the `groups` of prompts: their mean. See `prompt_vectors` for `encoder`.

    The `runtime` says where any new prompt is encoded.
    """
    means = np.array([prompt_vectors(prompts, encoder, runtime).mean(axis=0) for prompts in groups])
    return np.asarray(means / np.linalg.norm(means, axis=1, keepdims=True))


def write_shipped(name: str, prompts: Sequence[str], vectors: np.ndarray) -> None:
    """Write the (prompts, 768) `vectors` of `prompts` into the package, as the list called `name`.

    Only a vector's direction counts, and its square root spends a byte evenly on small and large values.
    """
    roots = np.sign(vectors) * np.sqrt(np.abs(vectors) / np.abs(vectors).max(axis=1, keepdims=True))
    ids = np.array([list(_prompt_id(text)) for text in prompts], np.uint8)
    write_arrays(SHIPPED / f"{name}.safetensors", {"ids": ids, "roots": np.rint(127 * roots).astype(np.int8)})


@cache
def _shipped(name: str, weights: str) -> dict[bytes, np.ndarray]:
    arrays = read_arrays(SHIPPED / f"{name}.safetensors") if weights == SOURCES["siglip2"].sha256 else None
    if not arrays:
        return {}
    roots = arrays["roots"].astype(np.float32)
    return dict(zip((row.tobytes() for row in arrays["ids"]), roots * np.abs(roots), strict=True))


def _prompt_id(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:12]


def _encode(prompts: list[str], encoder: EncoderId, runtime: Runtime) -> Iterator[np.ndarray]:
    """Names run in fp32 whatever the runtime's precision: their vectors are kept, and become part of models."""
    from dietsense.vision.encoders.names.siglip2_text import Siglip2TextNetwork, tokenizer_for

    tokenizer = tokenizer_for(runtime)
    weights = fetch(encoder.net, runtime.weights, expect=encoder.weights)
    network = Siglip2TextNetwork(f"{encoder.net}-text", weights, tokenizer.get_vocab_size(), SHAPES[encoder.net])
    forward = load(network, runtime, "fp32")
    starts = range(0, len(prompts), _BATCH)
    for start in runtime.track("Encoding names", starts, len(starts)):
        texts = tokenizer.encode_batch(prompts[start : start + _BATCH])
        yield from forward(np.array([text.ids for text in texts]))
