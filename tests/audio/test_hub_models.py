"""`--net hf:` against transformers itself, on tiny random models and on wav2vec 2.0."""

import hashlib
import json
import re
import shutil
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
import safetensors.torch
import soundfile
import torch
import transformers as tf

from dietsense import audio
from dietsense.audio.encoders.encoders import network_of
from dietsense.audio.encoders.hf.network import HubNetwork
from dietsense.audio.training import novelty
from dietsense.cli.main import main
from dietsense.demo.sounds import sound
from dietsense.errors import DietsenseError, UsageError, WeightsError
from dietsense.networks.network import REFERENCE, Backend
from dietsense.networks.trials import fastest
from dietsense.runtime import Runtime
from tests.helpers import DIETSENSE, read_csv
from tests.hubs import use_as_hub

pytestmark = pytest.mark.slow

CPU = Runtime("cpu")
CLIP = sound("Crisp", 1.73, 1, np.random.default_rng(0))
SIZE = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 24}
WAVES = {**SIZE, "conv_dim": (8,) * 7, "num_conv_pos_embeddings": 16, "num_conv_pos_embedding_groups": 2}
WHISPER = {"d_model": 16, "encoder_layers": 3, "decoder_layers": 1, "encoder_attention_heads": 2}
WHISPER |= {"decoder_attention_heads": 2, "encoder_ffn_dim": 24, "decoder_ffn_dim": 24, "max_source_positions": 150}
#: A model as its makers would publish it, often with a head, and its feature extractor.
ZOO = {
    "wav2vec2": lambda: (tf.Wav2Vec2ForCTC(tf.Wav2Vec2Config(**WAVES)), tf.Wav2Vec2FeatureExtractor()),
    "xls-r": lambda: (
        tf.Wav2Vec2ForPreTraining(tf.Wav2Vec2Config(**WAVES, do_stable_layer_norm=True, feat_extract_norm="layer")),
        tf.Wav2Vec2FeatureExtractor(return_attention_mask=True),
    ),
    "hubert": lambda: (tf.HubertModel(tf.HubertConfig(**WAVES)), tf.Wav2Vec2FeatureExtractor(do_normalize=False)),
    "wavlm": lambda: (tf.WavLMModel(tf.WavLMConfig(**WAVES)), tf.Wav2Vec2FeatureExtractor()),
    "conformer": lambda: (
        tf.Wav2Vec2ConformerModel(tf.Wav2Vec2ConformerConfig(**WAVES, position_embeddings_type="rotary")),
        tf.Wav2Vec2FeatureExtractor(),
    ),
    "w2v-bert": lambda: (tf.Wav2Vec2BertModel(tf.Wav2Vec2BertConfig(**SIZE)), tf.SeamlessM4TFeatureExtractor()),
    "whisper": lambda: (
        tf.WhisperForConditionalGeneration(tf.WhisperConfig(**WHISPER)),
        tf.WhisperFeatureExtractor(chunk_length=3),
    ),
    "ast": lambda: (
        tf.ASTForAudioClassification(tf.ASTConfig(**SIZE, max_length=300, num_mel_bins=36)),
        tf.ASTFeatureExtractor(max_length=300, num_mel_bins=36),
    ),
    "24-khz": lambda: (tf.HubertModel(tf.HubertConfig(**WAVES)), tf.Wav2Vec2FeatureExtractor(sampling_rate=24000)),
}


def saved(kind, folder="tiny", seed=0, **options):
    torch.manual_seed(seed)
    model, extractor = ZOO[kind]()
    model.save_pretrained(folder, **options)
    extractor.save_pretrained(folder)
    return Path(folder)


def edit(file, **changes):
    Path(file).write_text(json.dumps(json.loads(Path(file).read_text()) | changes))


def reference(place, samples):
    """transformers' hidden states, and then its output."""
    model, extractor = tf.AutoModel.from_pretrained(place), tf.AutoFeatureExtractor.from_pretrained(place)
    encoder = model.encoder if model.config.is_encoder_decoder else model
    inputs = extractor(samples, sampling_rate=extractor.sampling_rate, return_tensors="pt")
    with torch.inference_mode():
        output = encoder(**inputs, output_hidden_states=True)
    return [state[0].numpy() for state in (*output.hidden_states, output.last_hidden_state)]


def frames(samples, layer=None, net="hf:tiny", rate=16000, runtime=CPU):
    return audio.encode(samples, rate, audio.FeatureSettings(net, layer), runtime=runtime)


def assert_same(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)  # stored as float16


@pytest.fixture
def no_trial(monkeypatch):
    """A trial of back ends takes seconds for each model and layer."""
    monkeypatch.setattr(HubNetwork, "cpu_backends", lambda _: (REFERENCE,))


@pytest.mark.parametrize("kind", ZOO)
def test_each_architecture_equals_transformers_and_takes_any_length(kind, no_trial):
    folder = saved(kind)
    rate = 24000 if kind == "24-khz" else 16000
    expected = reference(folder, CLIP)
    count = {"whisper": 87, "w2v-bert": 85, "ast": 18}.get(kind, 86)  # those of the clip itself
    if kind == "ast":  # 3 bands of 29 patches
        expected = [np.hstack(np.split(state[2:], 3)) for state in expected]
    for layer in (0, 2, None):
        assert_same(frames(CLIP, layer, rate=rate), expected[-1 if layer is None else layer][:count])
    assert len(frames(np.zeros(3), rate=rate)) >= 1
    step = network_of(audio.FeatureSettings("hf:tiny"), CPU).step
    assert step == pytest.approx({"ast": 0.1, "24-khz": 320 / 24000}.get(kind, 0.02))
    assert len(frames(np.resize(CLIP, 31 * rate), rate=rate)) * step == pytest.approx(31, rel=0.03)


def test_a_long_clip_is_cut_in_equal_parts(no_trial):
    samples = np.random.default_rng(0).normal(0, 0.1, 40 * 16000).astype(np.float32)
    folder = saved("wav2vec2")
    assert_same(frames(samples), np.concatenate([reference(folder, half)[-1] for half in np.split(samples, 2)]))


@pytest.mark.parametrize(("kind", "layer", "kept"), [("wav2vec2", 1, 1), ("wavlm", 2, 2), ("whisper", 1, 2)])
def test_later_layers_are_not_run(kind, layer, kept):
    saved(kind)
    module = network_of(audio.FeatureSettings("hf:tiny", layer), CPU).module()
    assert {int(number) for number in re.findall(r"\.layers\.(\d)", " ".join(module.state_dict()))} == {*range(kept)}


def test_an_engine_that_holds_on_to_the_traced_length_loses(monkeypatch):
    class Stuck(torch.nn.Module):
        def forward(self, values):
            return values.T / int(values.shape[1])

    saved("wav2vec2")
    monkeypatch.setattr(HubNetwork, "module", lambda _: Stuck())
    with pytest.raises(DietsenseError, match="disagrees with fp32"):
        fastest(network_of(audio.FeatureSettings("hf:tiny"), CPU), [Backend("openvino")], CPU)


def test_every_command_works_with_layers_that_share_a_pass(run, eat, no_trial, monkeypatch):
    monkeypatch.setattr(novelty, "heard_share", lambda *_: 0.0)
    folder = saved("wav2vec2", "my model")
    outcome = run("audio extract", eat, "--net", Path(f"hf:{folder}"), "--layer 1 --layer 3 --json")
    assert outcome.json["encoded"] == 42
    sets = sorted(Path("features").iterdir())
    expected = reference(folder, soundfile.read(eat / "audio/test_001.wav", dtype="float32")[0])
    for features, layer in zip(sets, (1, 3), strict=True):
        assert re.fullmatch(rf"hf-my_model-\w{{6}}-layer{layer}", features.name)
        assert_same(audio.FeatureSet.load(features).frames("audio/test_001.wav"), expected[layer])
    assert run("audio loso", sets[0], "--target food_type --json").json["targets"]["food_type"]["clips"] == 28
    run("audio train", *sets, "--out model")
    folder.rename("moved")
    assert "--weights FOLDER" in run("audio predict model", eat, status=1).err
    run("audio predict model", eat, "--weights moved --out again")
    again = {row["file"]: row["prediction"] for row in read_csv("again/predictions.csv")}
    assert all(again[row["file"]] == row["prediction"] for row in read_csv("model/predictions.csv"))
    soundfile.write("r.wav", np.concatenate([np.zeros(64000), sound("Crisp", 8, 1, np.random.default_rng(0))]), 16000)
    (recording,) = run("audio timeline model r.wav --weights moved --json").json["recordings"]
    assert recording["seconds"] == 12


def test_a_first_run_with_its_trial_prints_nothing_from_transformers(eat):
    folder, clip = saved("wav2vec2"), Path(shutil.copy(eat / "audio/test_001.wav", "a.wav"))
    done = subprocess.run([*DIETSENSE, "audio", "extract", clip, "--net", "hf:tiny", "--quiet"], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    expected = reference(folder, soundfile.read(clip, dtype="float32")[0])[-1]
    assert_same(audio.FeatureSet.load("features").frames(clip.name), expected)


def test_other_weights_or_another_configuration_are_refused(eat, no_trial):
    saved("hubert")
    clip = eat / "audio/test_001.wav"
    (features,) = audio.extract(clip, "hf:tiny").sets
    assert audio.extract(clip, f"hf:{Path('tiny').absolute()}").encoded == 0
    for change in (
        lambda: saved("hubert", seed=1),
        lambda: edit("tiny/config.json", layer_norm_eps=0.1),
        lambda: edit("tiny/preprocessor_config.json", do_normalize=True),
    ):
        saved("hubert")
        change()
        with pytest.raises(WeightsError, match="other weights or another configuration"):
            audio.encode(CLIP, 16000, features.settings)
    for weights in (Path("tiny/model.safetensors"), saved("hubert", "tuned")):
        with pytest.raises(UsageError, match="hf:FOLDER"):
            audio.extract(clip, "hf:tiny", runtime=Runtime(weights=weights))


def test_weights_in_parts_or_in_a_pytorch_file_give_the_same_frames(no_trial):
    expected = reference(saved("wav2vec2"), CLIP)[-1]
    assert len(list(saved("wav2vec2", "parts", max_shard_size="20KB").glob("*.safetensors"))) > 1
    old = saved("wav2vec2", "old")
    state = safetensors.torch.load_file(old / "model.safetensors")
    renamed = {"parametrizations.weight.original0": "weight_g", "parametrizations.weight.original1": "weight_v"}
    for new_name, old_name in renamed.items():
        state = {name.replace(new_name, old_name): tensor for name, tensor in state.items()}
    torch.save(state, old / "pytorch_model.bin")
    (old / "model.safetensors").unlink()
    edit(old / "config.json", attn_implementation="nobody/kernels", _attn_implementation_internal="nobody/kernels")
    assert_same(frames(CLIP, net="hf:parts"), expected)
    assert_same(frames(CLIP, net="hf:old"), expected)
    torch.save({"not a tensor": Path("a")}, old / "pytorch_model.bin")
    with pytest.raises(WeightsError, match="not a safetensors or PyTorch state dict"):
        frames(CLIP, net="hf:old")


def with_nan():
    state = safetensors.torch.load_file("tiny/model.safetensors")
    safetensors.torch.save_file({name: tensor * np.nan for name, tensor in state.items()}, "tiny/model.safetensors")


@pytest.mark.parametrize(
    ("spoil", "options", "said"),
    [
        (lambda: None, "--layer 4", "between 0 and 3"),
        (lambda: None, "--layer fc6", "a hidden state's number"),
        (lambda: None, "--rate 8000", "--rate does not apply"),
        (lambda: None, "--precision int8", "int8 does not apply"),
        (lambda: edit("tiny/config.json", model_type="novel"), "", "'novel' model, which transformers"),
        (lambda: edit("tiny/config.json", num_hidden_layers=4), "", "layers.3.* is missing"),
        (lambda: edit("tiny/config.json", intermediate_size=8), "", "has another shape"),
        (lambda: edit("tiny/config.json", conv_dim="wide"), "", "cannot run as an audio encoder"),
        (lambda: edit("tiny/preprocessor_config.json", auto_map={"A": "b.C"}), "", "never runs"),
        (lambda: Path("tiny/config.json").write_text("{"), "", "config.json is damaged"),
        (lambda: Path("tiny/model.safetensors").write_text("version git-lfs"), "", "not a safetensors"),
        (lambda: Path("tiny/model.safetensors").unlink(), "", "lacks its weights"),
        (lambda: shutil.rmtree("tiny"), "", "no config.json"),
        (with_nan, "", "not finite"),
    ],
)
def test_a_folder_that_cannot_be_used_gets_one_line(spoil, options, said, eat, capfd):
    saved("hubert")
    spoil()
    capfd.readouterr()
    with pytest.raises(SystemExit):
        main(["audio", "extract", str(eat), "--net", "hf:./tiny", *options.split()])
    assert re.fullmatch(f"Error: .*{said}.*\n", capfd.readouterr().err)
    assert not Path("features").exists()


class Hub(BaseHTTPRequestHandler):
    """Serves the folder `served` as the repository some/model."""

    def answer(self):
        file = self.server.folder / self.path.rpartition("/")[2]
        self.server.asked.append(file.name)
        is_there = self.path.startswith("/some/model/") and file.is_file()
        data = file.read_bytes() if is_there else b""
        self.send_response(200 if is_there else 404)
        headers = {"Content-Length": len(data), "ETag": hashlib.sha256(data).hexdigest(), "X-Repo-Commit": "a" * 40}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(data)

    do_GET = do_HEAD = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.asked = tmp_path / "served", []
        use_as_hub(f"http://127.0.0.1:{server.server_port}", tmp_path / "hub", monkeypatch)
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_repository_is_downloaded_once_and_without_its_code(hub, no_trial):
    folder = saved("wavlm", "served", max_shard_size="20KB")
    (folder / "modeling.py").touch()
    assert_same(frames(CLIP, net="hf:some/model"), reference(folder, CLIP)[-1])
    assert {Path(name).suffix for name in hub.asked} == {".json", ".safetensors"}
    hub.asked.clear()
    frames(CLIP, net="hf:some/model")
    assert hub.asked == []
    assert audio.FeatureSettings("hf:some/model", 2).name == "hf-some_model-layer2"


def publish(config, processor=None):
    config.save_pretrained("served")
    if processor:
        Path("served/preprocessor_config.json").write_text(json.dumps(processor))


@pytest.mark.parametrize(
    ("prepare", "options", "said"),
    [
        (lambda: publish(tf.BertConfig()), "", "no audio encoder: it is a 'bert' model"),
        (lambda: publish(tf.ViTConfig(), {"size": 224}), "", "no audio encoder: it is a 'vit' model"),
        (lambda: publish(tf.EncodecConfig(), {"sampling_rate": 24000}), "", "no audio encoder of frames: .*'encodec'"),
        (
            lambda: edit(saved("hubert", "served") / "config.json", auto_map={"AutoModel": "a.B"}),
            "",
            "never runs",
        ),
        (lambda: saved("hubert", "served"), "--layer 7", "between 0 and 3"),
        (lambda: None, "", "no model of transformers by that name"),
    ],
)
def test_a_repository_is_refused_before_its_weights_are_asked_for(prepare, options, said, hub, run, eat):
    prepare()
    outcome = run("audio extract", eat, "--net hf:some/model", options, status=1 if "name" in said else 2)
    assert re.fullmatch(f"Error: .*{said}.*\n", outcome.err)
    assert [name for name in hub.asked if not name.endswith("config.json")] == []


@pytest.mark.weights
def test_wav2vec2_equals_transformers_on_real_speech(shared):
    net = "facebook/wav2vec2-base-960h"
    files = sorted((shared / "data/emodb4/audio").iterdir())[:2]
    (features,) = audio.extract(files, f"hf:{net}").sets
    assert (features.name, features.settings.precision) == ("hf-facebook_wav2vec2-base-960h", "fp32")
    for clip, file in zip(features.clips, files, strict=True):
        expected = reference(net, soundfile.read(file, dtype="float32")[0])[-1]
        # On this model, transformers' own fp32 lies up to 0.00025 from its fp64.
        np.testing.assert_allclose(features.frames(clip), expected, rtol=1e-3, atol=5e-4)
