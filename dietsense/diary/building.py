"""From a study's folder to its diary, in one call."""

from dietsense.audio.model import AudioModel
from dietsense.diary.assembling import Diary, assemble
from dietsense.diary.observing import observe
from dietsense.diary.settings import DiarySettings
from dietsense.nutrition.model import PortionModel
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.files import PathLike
from dietsense.vision.model import VisionModel


def build_diary(
    study: PathLike,
    settings: DiarySettings | None = None,
    *,
    audio_model: AudioModel | None = None,
    vision_model: VisionModel | None = None,
    portions: PortionModel | None = None,
    runtime: Runtime = DEFAULT_RUNTIME,
) -> Diary:
    """Each participant's meals and intake. Photos and recordings use the bundled models by default."""
    return assemble(
        observe(study, settings, audio_model=audio_model, vision_model=vision_model, portions=portions, runtime=runtime)
    )
