"""Eating analysis from sound: extract features, score them, train a model, and apply it."""

from dietsense.audio.bags import BagOfFeatures, MeanAndDeviation
from dietsense.audio.encoders.encoders import encode
from dietsense.audio.encoders.settings import FeatureSettings
from dietsense.audio.features.exporting import export
from dietsense.audio.features.extraction import extract
from dietsense.audio.features.features import FeatureSet
from dietsense.audio.features.plotting import plot
from dietsense.audio.model import AudioModel
from dietsense.audio.pooling import Pooling
from dietsense.audio.prediction import predict
from dietsense.audio.recordings.timelines import timeline
from dietsense.audio.training.experiment import Design
from dietsense.audio.training.sweeping import Sweep, sweep
from dietsense.audio.training.training import train
from dietsense.audio.training.validation import loso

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
