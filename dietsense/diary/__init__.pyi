from .assembling import assemble as assemble
from .building import build_diary as build_diary
from .observations import Observations as Observations
from .observing import observe as observe
from .settings import DiarySettings as DiarySettings
