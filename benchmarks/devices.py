"""Every command on CUDA and on the CPU in fp32: seconds, and how far the outputs differ.

    python -m benchmarks.devices [STEP...]

It needs no download: the weights are seeded and the data synthetic. So it measures speed and rounding, not accuracy.
"""

import contextlib
import csv
import io
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import safetensors.torch
import soundfile
import timm
import tokenizers
import torch
import torchvision
import transformers
from PIL import Image

from benchmarks.measuring import seconds
from dietsense.audio.encoders.whisper import SIZES
from dietsense.cli.main import main as dietsense
from dietsense.demo.plates import FOODS, plate, write_foodseg
from dietsense.demo.sounds import RATE, sound, write_eat_corpus
from dietsense.demo.study import write_study
from dietsense.networks import weights
from dietsense.storage.store import read_arrays

_LETTERS = ["<pad>", *"abcdefghijklmnopqrstuvwxyz ,.-"]
_PAPER = "--preset paper --target rice --epochs 5 --finetune-epochs 2 --pool 200 --overlap 0.75"

#: Each step's `--out`, and its command. Both devices apply the models that the CPU trained in earlier steps.
STEPS = {
    "vgg16": "audio extract ../eat --net vgg16",
    "alexnet": "audio extract ../eat --net alexnet",
    "int8": "audio extract ../eat --net alexnet --precision int8",
    "resnet": "audio extract ../eat --net resnet34.tv_in1k",
    "whisper": "audio extract ../eat --net whisper-base",
    "loso": "audio loso alexnet",
    "sweep": "audio sweep ../eat --net alexnet --net whisper-tiny --layer fc7 --cmap magma --words 1000",
    "bag-model": "audio train alexnet",
    "bag-predict": "audio predict ../cpu/bag-model ../eat/audio",
    "audio-model": "audio train whisper",
    "audio-model-predict": "audio predict ../cpu/audio-model ../eat/audio",
    "audio-model-timeline": "audio timeline ../cpu/audio-model ../long.wav",
    "timeline": "audio timeline ../long.wav",
    "vision-model": "vision train ../plates",
    "vision-model-evaluate": "vision evaluate ../plates --model ../cpu/vision-model",
    "extended": "vision train ../plates --extend",
    "predict": "vision predict ../weighed",
    "food": "vision predict ../plates/Images/img_dir/test --model ../cpu/vision-model --food kaiserschmarrn",
    "paper": f"vision train ../plates {_PAPER}",
    "paper-evaluate": "vision evaluate ../plates --model ../cpu/paper",
    "portions": "nutrition calibrate ../weighed",
    "nutrition": "nutrition predict ../weighed --portions ../cpu/portions --model ../cpu/vision-model",
    "diary": "diary ../study --audio-model ../cpu/audio-model --model ../cpu/vision-model --portions ../cpu/portions",
}
_WITHOUT_PRECISION = ("int8", "loso", "bag-model", "audio-model")


def _network(net):
    if net in ("vgg16", "alexnet"):
        network = torchvision.models.get_model(net)
        for weight in (weight for weight in network.parameters() if weight.ndim > 1):
            torch.nn.init.kaiming_normal_(weight)
        return network
    if net == "resnet34":
        network = timm.create_model(net, zero_init_last=False)
        torch.optim.swa_utils.update_bn([torch.randn(16, 3, 64, 64)], network)
        return network
    if net == "dinov2":
        return timm.create_model("vit_small_patch14_dinov2", num_classes=0, init_values=0.5)
    if net == "siglip2":
        text = {"vocab_size": len(_LETTERS), "bos_token_id": 2, "eos_token_id": 1}
        return transformers.SiglipModel(transformers.SiglipConfig(text_config=text))
    width, depth = SIZES[net]
    config = transformers.WhisperConfig(
        d_model=width, encoder_layers=depth, encoder_attention_heads=width // 64, encoder_ffn_dim=4 * width
    )
    return transformers.models.whisper.modeling_whisper.WhisperEncoder(config)


def seeded_weights(folder, nets):
    """A `--weights` folder with random weights of each network's shape."""
    folder.mkdir(exist_ok=True)
    for net in nets:
        torch.manual_seed(0)
        safetensors.torch.save_file(_network(net).state_dict(), folder / f"{net}.safetensors")
    letters = tokenizers.models.BPE({letter: index for index, letter in enumerate(_LETTERS)}, [])
    tokenizers.Tokenizer(letters).save(str(folder / "siglip2-tokenizer.json"))
    return folder


def write_inputs(root):
    random = np.random.default_rng(0)
    for clip in sorted((write_eat_corpus(root / "eat", takes=2, seconds=7) / "audio").iterdir()):
        samples = soundfile.read(clip)[0]
        soundfile.write(clip, samples[: random.integers(RATE, len(samples))], RATE)  # real clips differ in length
    parts = [sound(food, 60, 5, random) for food in ("No_Food", "Apple", "No_Food", "Crisp", "No_Food") * 2]
    soundfile.write(root / "long.wav", np.concatenate(parts), RATE)
    write_foodseg(root / "plates")
    write_study(root / "study")
    (root / "weighed").mkdir()
    lines = ["file,grams"]
    for number in range(40):
        photo, mask = plate(random.permutation(list(FOODS)).tolist()[: 1 + number % 3], random)
        photo.save(root / "weighed" / f"{number:02}.jpg")
        lines.append(f"{number:02}.jpg,{np.count_nonzero(mask) // 100}")
    (root / "weighed" / "weights.csv").write_text("\n".join(lines), "utf-8")


def run(step, folder, device):
    """Seconds for one step, with a cache that is empty but for the choices of engines.

    A path of its own to the weights makes it load its networks.
    """
    weights_link = folder / f"{step}.weights"
    weights_link.symlink_to(folder.parent / "weights")
    words = [*STEPS[step].split(), "--out", step, "--device", device, "--quiet"]
    if step != "loso":
        words += ["--weights", str(weights_link)]
    if device == "cpu" and step not in _WITHOUT_PRECISION:
        words += ["--precision", "fp32"]

    def command():
        try:
            dietsense(words)
        except SystemExit as stop:
            if stop.code:
                raise RuntimeError(f"{words} failed") from stop

    (folder / f"{step}.cache").mkdir()
    (folder / f"{step}.cache/engines").symlink_to(folder.parent / "engines")
    cache = mock.patch.dict(os.environ, DIETSENSE_CACHE=str(folder / f"{step}.cache"))
    with cache, contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()):
        return seconds(command)[0]


def differences(step, first, second):
    """The lowest cosine of the features, the share of equal mask pixels, and what differs in models and tables."""
    measures = {}
    pixels = []
    files = [file for name in (step, f"{step}.cache") for file in sorted((first / name).rglob("*.*"))]
    for file in (file for file in files if file.is_file()):
        counterpart = second / file.relative_to(first)
        if not counterpart.is_file():
            continue
        if file.suffix == ".safetensors":
            ours, theirs = read_arrays(file), read_arrays(counterpart)
            if file.stem == "model":
                measures["same model"] = all(np.array_equal(ours[name], theirs[name]) for name in ours)
            for name in ours.keys() & {"bag", "vector"}:
                our_vectors = torch.tensor(ours[name]).double()
                their_vectors = torch.tensor(theirs[name]).double()
                cosine = torch.cosine_similarity(our_vectors, their_vectors, dim=-1)
                measures["cosine"] = min(measures.get("cosine", 1), round(float(cosine.min()), 7))
        elif file.suffix == ".png" and "mask" in str(file.relative_to(first)):
            pixels.append(np.mean(np.asarray(Image.open(file)) == np.asarray(Image.open(counterpart))))
        elif file.suffix == ".csv" and file.parent.name == step:
            measures[file.name] = _table_difference(file, counterpart)
    if pixels:
        measures["mask pixels"] = round(float(np.mean(pixels)), 5)
    return measures


def _table_difference(*files):
    ours, theirs = (list(csv.reader(io.StringIO(file.read_text("utf-8-sig")))) for file in files)
    if list(map(len, ours)) != list(map(len, theirs)):
        return f"{len(ours) - 1} and {len(theirs) - 1} rows"
    most, column, texts = 0, "", 0
    for our_row, their_row in zip(ours, theirs, strict=True):
        for name, *cells in zip(ours[0], our_row, their_row, strict=False):
            try:
                most, column = max((most, column), (abs(float(cells[0]) - float(cells[1])), name))
            except ValueError:
                texts += cells[0] != cells[1]
    return f"{len(ours) - 1} rows, " + (f"{column} within {most:.2g}, {texts} other texts" if most or texts else "same")


def pinned_hash(path, state, actual=weights._hash):
    """The bundled models refuse other weights, so the seeded ones pass under the pinned hashes."""
    is_seeded = path.parent.suffix == ".weights"
    return weights.SOURCES[path.name.partition(".")[0]].sha256 if is_seeded else actual(path, state)


def main(steps):
    print(torch.cuda.get_device_name(), f"{torch.get_num_threads()} threads, PyTorch {torch.__version__}")
    with tempfile.TemporaryDirectory() as scratch, mock.patch.object(weights, "_hash", pinned_hash):
        root = Path(scratch)
        nets = ("vgg16", "alexnet", "resnet34", "dinov2", "siglip2", "whisper-tiny", "whisper-base")
        folder = seeded_weights(root / "weights", nets)
        (folder / "resnet34.tv_in1k.safetensors").symlink_to("resnet34.safetensors")
        write_inputs(root)
        (root / "engines").mkdir()
        runs = {root / "first": "cuda", root / "cpu": "cpu", root / "cuda": "cuda"}  # the first pays for the imports
        for folder in runs:
            folder.mkdir()
        for step in steps:
            first, cpu, cuda = (run(step, folder, device) for folder, device in runs.items())
            print(f"{step}: CPU {cpu:.1f} s, CUDA {cuda:.1f} s (at first {first:.1f} s)")
            print("  CUDA against the CPU:", differences(step, root / "cpu", root / "cuda"))
            print("  CUDA against itself:", differences(step, root / "first", root / "cuda"), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or STEPS)
