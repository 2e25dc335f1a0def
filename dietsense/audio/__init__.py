"""Eating analysis from sound: extract features, score them, train a model, and apply it."""

from dietsense.audio.bags import BagOfFeatures, MeanAndDeviation
from dietsense.audio.encoders import encode
from dietsense.audio.experiment import Design
from dietsense.audio.exporting import export
from dietsense.audio.extraction import extract
from dietsense.audio.features import FeatureSet
from dietsense.audio.model import AudioModel
from dietsense.audio.plotting import plot
from dietsense.audio.pooling import Pooling
from dietsense.audio.prediction import predict
from dietsense.audio.settings import FeatureSettings
from dietsense.audio.sweeping import Sweep, sweep
from dietsense.audio.timelines import timeline
from dietsense.audio.training import train
from dietsense.audio.validation import loso

__all__ = [
    "AudioModel",
    "BagOfFeatures",
    "Design",
    "FeatureSet",
    "FeatureSettings",
    "MeanAndDeviation",
    "Pooling",
    "Sweep",
    "encode",
    "export",
    "extract",
    "loso",
    "plot",
    "predict",
    "sweep",
    "timeline",
    "train",
]
