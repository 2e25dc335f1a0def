"""The plain way to Deep Spectrum features: a figure per window, then eager PyTorch.

The benchmarks time it, and the tests compare against it. It shares no code with the package.
"""

from pathlib import Path

import librosa
import numpy as np
import safetensors.torch
import soundfile
import torch
import torchvision
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from torchvision.transforms.functional import normalize, to_tensor


def windows(samples, length=2560, hop=1280):
    return [samples[start : start + length] for start in range(0, len(samples) - length + 1, hop)]


def plot(window, cmap="viridis", htk=True, bands=128, rate=16000, frame=512):
    padded = np.pad(window.astype(np.float64), frame // 2)  # librosa centres a frame inside the longer FFT
    power = librosa.feature.melspectrogram(
        y=padded, sr=rate, n_fft=2 * frame, win_length=frame, hop_length=frame // 2, center=False, n_mels=bands, htk=htk
    )
    figure = Figure(figsize=(1, 1), dpi=224)
    canvas = FigureCanvasAgg(figure)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    librosa.display.specshow(librosa.power_to_db(power, ref=np.max), sr=rate, y_axis="mel", htk=htk, cmap=cmap, ax=axes)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]


def network(net, path):
    """torchvision's model, filled in order from the tensors of a weights file."""
    with torch.device("meta"):
        model = torchvision.models.get_model(net)
    state = safetensors.torch.load_file(path) if path.suffix == ".safetensors" else torch.load(path)
    theirs = {"classifier.0": "pre_logits.fc1", "classifier.3": "pre_logits.fc2", "classifier.6": "head.fc"}
    filled = {}
    for name, tensor in model.state_dict().items():
        layer, kind = name.rsplit(".", 1)
        filled[name] = state[name if name in state else f"{theirs[layer]}.{kind}"].reshape(tensor.shape)
    model.load_state_dict(filled, assign=True)
    return model.eval()


@torch.inference_mode()
def features(model, images, layer="fc6", batch=16):
    linear = [index for index, module in enumerate(model.classifier) if isinstance(module, torch.nn.Linear)]
    head = model.classifier[: linear[int(layer[-1]) - 6] + 2]
    inputs = torch.stack(
        [normalize(to_tensor(image), (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)) for image in images]
    )
    return torch.cat([head(model.avgpool(model.features(part)).flatten(1)) for part in inputs.split(batch)]).numpy()


def seeded_alexnet(path):
    """Random weights of AlexNet's shape. They cost the same time as the real ones."""
    torch.manual_seed(0)
    model = torchvision.models.alexnet()
    for weight in (weight for weight in model.parameters() if weight.ndim > 1):
        torch.nn.init.kaiming_normal_(weight)
    torch.save(model.state_dict(), path)
    return path


def transformers_loop(net):
    """A function that gives the last hidden state of each 16 kHz clip in a folder, as transformers' manual does."""
    from transformers import AutoFeatureExtractor, AutoModel

    model, extractor = AutoModel.from_pretrained(net), AutoFeatureExtractor.from_pretrained(net)

    @torch.inference_mode()
    def loop(folder):
        clips = (soundfile.read(file, dtype="float32")[0] for file in sorted(Path(folder).iterdir()))
        return [model(**extractor(clip, sampling_rate=16000, return_tensors="pt")).last_hidden_state for clip in clips]

    return loop
