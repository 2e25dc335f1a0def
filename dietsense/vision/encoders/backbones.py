"""From the name of a backbone to its encoder of whole photos."""

from dietsense.networks.registry import family_of, find_weights
from dietsense.runtime import Runtime
from dietsense.vision.encoders.dinov2 import Dinov2
from dietsense.vision.encoders.encoding import Encoder, EncoderId
from dietsense.vision.encoders.own_tokens import OwnTokens, own_pin
from dietsense.vision.encoders.siglip2 import Siglip2

_BY_FAMILY: dict[str, type[Encoder]] = {"dinov2": Dinov2, "siglip2": Siglip2, "own": OwnTokens}


def pinned(name: str, runtime: Runtime) -> EncoderId:
    """Return the identity of the encoder `name`, with the weights that the `runtime` finds for it."""
    if family_of(name, "photos") == "own":
        return EncoderId(name, own_pin(name, runtime))
    return EncoderId(name, find_weights(name, "photos", runtime).sha256)


def token_encoder(identity: EncoderId) -> Encoder:
    """Return the encoder with this `identity`. The last rows of its bag are a square grid of tokens."""
    if kind := _BY_FAMILY.get(family_of(identity.net, "photos")):
        return kind(identity)
    from dietsense.vision.encoders.timm_tokens import TimmTokens

    return TimmTokens(identity)
