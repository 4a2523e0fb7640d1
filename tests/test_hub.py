"""Other people's priors, and ours on the Hub. The Hub's errors come from a server of our own."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
import torch
from conftest import CLEAN, NOISY, draw, psnr
from diffusers import DDPMPipeline, DDPMScheduler, UNet2DModel
from PIL import Image
from safetensors.torch import load_file

import scoreprior as sp
from scoreprior.images.filters import blur
from scoreprior.priors import sources
from scoreprior.priors.diffusion import DiffusionPrior

X = torch.tensor(CLEAN[30:75, 50:100]).permute(2, 0, 1).float()


@pytest.fixture(scope="module")
def ddpm():
    return sp.load_prior("google/ddpm-cifar10-32")


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize(
    "model", [sp.Gaussian(25), sp.Gamma(26), sp.Poisson(0.2), sp.Rayleigh(0.3)], ids=repr
)
def test_a_diffusion_model_denoises_each_family(ddpm, model, known):
    y = draw(model, X)
    result = sp.denoise(y, noise=model if known else None, prior=ddpm)
    x = X if known else X * y.mean() / X.mean()  # blind, the light that Rayleigh noise adds stays
    assert psnr(result.image, x) > psnr(y, x) + 6
    assert 0.7 < ((result.image - x).abs() <= 1.645 * result.std).float().mean() < 0.98


def test_a_diffusion_model_takes_grey_any_size_and_scoredvi(ddpm):
    y, x = NOISY[20:100, 60:93, 1], CLEAN[20:100, 60:93, 1]
    assert psnr(sp.denoise(y, prior=ddpm).image, x) > psnr(y, x) + 4
    assert sp.denoise(NOISY[:1, :3], noise=sp.Gaussian(20), prior=ddpm).image.shape == (1, 3, 3)
    y = draw(sp.Gaussian(25), X)
    fused = sp.denoise(y, method=sp.ScoreDVI(priors=["default", ddpm])).image
    assert psnr(fused, X) > psnr(sp.denoise(y).image, X) - 0.1


@pytest.mark.parametrize("prediction", ["epsilon", "v_prediction", "sample"])
@pytest.mark.parametrize("sigma", [0.001, 0.1, 0.7])
def test_each_prediction_gives_the_posterior_mean_of_a_gaussian_prior(prediction, sigma):
    """A stand-in that is the ideal net for x ~ N(0, v), built on the scheduler's own formulas."""
    v, kept = 0.25, DDPMScheduler().alphas_cumprod.double().numpy()

    class Ideal(torch.nn.Module):
        config = SimpleNamespace(
            block_out_channels=[1], sample_size=8, in_channels=3, time_embedding_type="positional"
        )
        dtype = torch.float32

        def forward(self, sample, step):
            a = np.interp(float(step), range(1000), kept)
            x = a**0.5 * v / (a * v + 1 - a) * sample
            epsilon = (sample - a**0.5 * x) / (1 - a) ** 0.5
            velocity = a**0.5 * epsilon - (1 - a) ** 0.5 * x
            outputs = {"epsilon": epsilon, "v_prediction": velocity, "sample": x}
            return SimpleNamespace(sample=outputs[prediction])

    prior, y = DiffusionPrior(Ideal(), np.sqrt(1 / kept - 1), prediction), torch.rand(1, 3, 70, 9)
    assert torch.allclose(prior(y, sigma), 0.5 + v / (v + 4 * sigma**2) * (y - 0.5), atol=2e-4)


def test_any_callable_is_a_prior_and_its_std_follows_from_its_slope():
    y = 100 + 25 * torch.randn(3, 64, 64, generator=torch.Generator().manual_seed(0))
    calls = []

    def shrink(x, sigma):
        calls.append((float(x.std()), sigma))
        return x.mul_(0.25).add_(0.75 * 0.5)

    result = sp.denoise(y, noise=sp.Gaussian(25), prior=shrink)
    assert calls[0][0] == pytest.approx(calls[0][1], rel=0.03)
    assert float(result.image.std()) == pytest.approx(25 / 4, rel=0.05)
    assert float(result.std.median()) == pytest.approx(25 / 2, rel=0.02)
    blind = sp.denoise(NOISY, prior=lambda x, sigma: blur(x, 5 * sigma + 0.4))
    assert psnr(blind.image, CLEAN) > psnr(NOISY, CLEAN) + 3
    with pytest.raises(ValueError, match="shaped like its input"):
        sp.denoise(NOISY, prior=lambda x, sigma: x[0])


@pytest.mark.parametrize(("takes", "given"), [(3, 1), (1, 3)])
def test_a_callable_that_takes_only_colour_or_only_grey_is_handed_white_noise(takes, given):
    y = 100 + 25 * torch.randn(given, 64, 64, generator=torch.Generator().manual_seed(0))
    covariances = []

    def shrink(x, sigma):
        out = torch.conv2d(x, torch.eye(takes)[..., None, None] / 4) + 0.75 * 0.5
        covariances.append(x.transpose(0, 1).flatten(1).cov() / sigma**2)
        return out

    result = sp.denoise(y, noise=sp.Gaussian(25), prior=shrink, device="cpu")
    assert torch.allclose(covariances[0], torch.eye(takes), atol=0.06)
    assert float(result.image.std()) == pytest.approx(25 / 4, rel=0.05)


def test_a_module_is_left_as_it_was():
    class Net(torch.nn.BatchNorm2d):
        def forward(self, x, sigma):
            return super().forward(x)

    sp.denoise(NOISY, prior=(net := Net(3)), device="cpu")
    assert net.training and not net.running_mean.any()


def small_unet(**settings):
    blocks = {"down_block_types": ["DownBlock2D"], "up_block_types": ["UpBlock2D"]}
    return UNet2DModel(16, 1, 1, block_out_channels=[32], layers_per_block=1, **blocks, **settings)


def saved(unet, folder, **options):
    scheduler = DDPMScheduler(beta_schedule="squaredcos_cap_v2")
    DDPMPipeline(unet, scheduler).save_pretrained(folder, **options)
    return folder


@pytest.fixture
def pipeline(tmp_path):
    return saved(small_unet(), tmp_path)


@pytest.mark.parametrize("shard", ["1GB", "100KB"])
@pytest.mark.parametrize("variant", [None, "fp16"])
def test_sharded_and_half_weights_are_fetched_and_no_others(shard, variant, tmp_path, monkeypatch):
    unet = small_unet()
    hub = saved(unet.to(torch.bfloat16), tmp_path / "hub", variant="bf16", max_shard_size=shard)
    saved(unet, hub, safe_serialization=False)
    unet = small_unet().to(torch.float16 if variant else torch.float32)
    saved(unet, hub, variant=variant, max_shard_size=shard)

    def download(name, revision, allow_patterns):
        files = [path.relative_to(hub).as_posix() for path in hub.rglob("*.*")]
        for file in huggingface_hub.utils.filter_repo_objects(files, allow_patterns=allow_patterns):
            assert not file.endswith(".bin") and ("bf16" not in file or file.endswith(".json"))
            (tmp_path / "cache" / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "cache" / file).write_bytes((hub / file).read_bytes())
        return tmp_path / "cache"

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    prior = sp.load_prior("me/model")
    for name, weight in unet.state_dict().items():
        assert torch.equal(prior.unet.state_dict()[name], weight.float())
    assert prior(torch.rand(1, 1, 8, 8), 0.1).isfinite().all()


def test_an_index_cannot_name_a_pickle(tmp_path):
    index = next(saved(small_unet(), tmp_path, max_shard_size="100KB").glob("unet/*.index.json"))
    shard = next(tmp_path.glob("unet/*.safetensors"))
    torch.save(load_file(shard), shard.with_suffix(".bin"))
    index.write_text(index.read_text().replace(shard.name, f"{shard.stem}.bin"))
    with pytest.raises(ValueError, match="other formats can run code"):
        sp.load_prior(tmp_path)


def test_a_learned_time_embedding_gets_the_nearest_step(tmp_path):
    """A table that holds the positional embedding must give what that embedding gives."""
    positional = small_unet()
    learned = small_unet(time_embedding_type="learned", num_train_timesteps=1000)
    table = {"time_proj.weight": positional.time_proj(torch.arange(1000))}
    learned.load_state_dict(positional.state_dict() | table)
    first = sp.load_prior(saved(positional, tmp_path / "positional"))
    second = sp.load_prior(saved(learned, tmp_path / "learned"))
    y, sigma = torch.rand(1, 1, 16, 16), first.sigmas[200] / 2
    assert torch.allclose(second(y, 1.001 * sigma), first(y, sigma), atol=1e-3)


def test_a_diffusion_model_with_a_nan_weight_is_refused(tmp_path):
    (unet := small_unet()).conv_out.bias.data[0] = torch.nan
    with pytest.raises(ValueError, match="NaN"):
        sp.load_prior(saved(unet, tmp_path))


def test_the_command_line_uses_a_diffusion_model_without_stray_messages(pipeline):
    Image.fromarray(NOISY[:20, :20]).save(photo := pipeline / "a.png")
    command = [sys.executable, "-m", "scoreprior", "denoise", photo, "--prior", pipeline]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert Path(done.stdout.strip()).is_file() and "leaked" not in done.stderr


def test_a_local_grey_pipeline_takes_colour(pipeline):
    assert sp.denoise(NOISY[:20, :20], prior=pipeline).std.shape == (20, 20, 3)


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("model_index.json", {"vqvae": ["diffusers", "VQModel"]}, "latent"),
        ("model_index.json", {"text_encoder": ["transformers", "T5"]}, "text-conditioned"),
        ("unet/config.json", {"num_class_embeds": 10}, "class-conditioned"),
        ("unet/config.json", {"_class_name": "TheirOwnCode"}, "UNet2DModel"),
        ("unet/config.json", {"layers_per_block": 2, "add_attention": False}, "do not fit"),
        ("scheduler/scheduler_config.json", {"prediction_type": "flow"}, "scheduler"),
        ("unet/diffusion_pytorch_model.safetensors", None, "other formats can run code"),
    ],
)
def test_an_unusable_model_is_named_beside_the_bundled_prior(pipeline, file, change, cause):
    path = pipeline / file
    if change:
        path.write_text(json.dumps(json.loads(path.read_text()) | change))
    else:
        path.rename(path.with_suffix(".bin"))
    with pytest.raises(ValueError, match=f"{cause}.*'default'"):
        sp.load_prior(pipeline)


def test_a_missing_repository_and_a_dead_network_are_told_apart(tmp_path):
    class Missing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(404)
            self.send_header("X-Error-Code", "RepoNotFound")
            self.end_headers()

    def error():
        settings = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": tmp_path}
        code = "from scoreprior.priors.sources import locate; locate('someone/something')"
        environment = os.environ | settings | {"NO_PROXY": "127.0.0.1", "HF_HUB_OFFLINE": "0"}
        run = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
        return run.stderr.decode().splitlines()[-1]

    with HTTPServer(("127.0.0.1", 0), Missing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        missing = error()
        server.shutdown()
    assert "neither a folder nor a Hub repository" in missing and "'default'" in missing
    assert "out of reach" in (dead := error()) and "'default'" in dead


@pytest.mark.parametrize("name", sources.NAMES)
def test_our_nets_go_to_the_hub_and_come_back(name, tmp_path, monkeypatch):
    class Hub:
        def __init__(self, token):
            pass

        def create_repo(self, repo_id, private, exist_ok):
            assert private
            return SimpleNamespace(repo_id=f"me/{repo_id}")

        def file_exists(self, repo_id, file):
            return False

        def upload_folder(self, repo_id, folder_path, ignore_patterns):
            for path in Path(folder_path).iterdir():
                (tmp_path / path.name).write_bytes(path.read_bytes())
            return SimpleNamespace(commit_url=repo_id)

    monkeypatch.setattr(huggingface_hub, "HfApi", Hub)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: tmp_path)
    net = sp.load_prior(name)
    back = sp.load_prior(net.push_to_hub("net"), revision="main")
    assert (type(back), back.card, back.training) == (type(net), net.card, net.training)
    assert np.array_equal(sp.denoise(NOISY, prior=back).image, sp.denoise(NOISY, prior=net).image)


def test_from_pretrained_is_strict_about_the_kind():
    with pytest.raises(ValueError, match="not a prior"):
        sp.TrainedPrior.from_pretrained("score-gamma")


def test_saving_replaces_nothing_but_a_net_of_ours(tmp_path):
    (tmp_path / "README.md").write_text("my notes")
    sp.load_prior().save_pretrained(tmp_path)
    sp.load_prior("score-gamma").save_pretrained(tmp_path)
    assert (tmp_path / "README.md").read_text() == "my notes"
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(ValueError, match="another program's"):
        sp.load_prior().save_pretrained(tmp_path)
