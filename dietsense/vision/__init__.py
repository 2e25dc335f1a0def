"""Recognise and outline food in photos, learning from photo-level labels alone."""

from dietsense.vision.evaluating import evaluate
from dietsense.vision.inspection import inspect
from dietsense.vision.model import VisionModel
from dietsense.vision.outlines import Food, Outline
from dietsense.vision.prediction import predict
from dietsense.vision.recipes import Recipe
from dietsense.vision.training import train

__all__ = ["Food", "Outline", "Recipe", "VisionModel", "evaluate", "inspect", "predict", "train"]
