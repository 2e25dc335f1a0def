from .build import build_diary as build_diary
from .build import observe as observe
from .observations import Observations as Observations
from .outputs.results import assemble as assemble
from .settings import DiarySettings as DiarySettings
