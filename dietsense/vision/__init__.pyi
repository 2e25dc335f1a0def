from .data.inspection import inspect as inspect
from .masks.outlines import Food as Food
from .masks.outlines import Outline as Outline
from .model import VisionModel as VisionModel
from .prediction import predict as predict
from .scoring.evaluating import evaluate as evaluate
from .training.recipes import Recipe as Recipe
from .training.training import train as train
