"""Recognise and outline food in photos, learning from photo-level labels alone."""

from dietsense.vision.data.inspection import inspect
from dietsense.vision.masks.outlines import Food, Outline
from dietsense.vision.model import VisionModel
from dietsense.vision.prediction import predict
from dietsense.vision.scoring.evaluating import evaluate
from dietsense.vision.training.recipes import Recipe
from dietsense.vision.training.training import train

__all__ = ["Food", "Outline", "Recipe", "VisionModel", "evaluate", "inspect", "predict", "train"]
