"""The searches against PyTorch, Albumentations and Ray Tune, and the t-tests against SciPy."""

import os
from functools import partial
from types import SimpleNamespace

import numpy as np
import peer_autoaugment as peer
import pytest
import torch
from PIL import Image
from ray.tune.schedulers import ASHAScheduler
from scipy import stats
from test_predict import run

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it asks the network for a newer one
import albumentations
import albumentations.pytorch

pytestmark = pytest.mark.filterwarnings("ignore:ShiftScaleRotate", "ignore:Argument")


@pytest.fixture
def ours(probe):
    return partial(probe, program="search-probe")


def channels_last(x):
    return x.permute(0, 2, 3, 1)


def assert_close(actual, expected, tolerance, name=""):
    error = (actual - expected).abs().max()
    assert error <= tolerance * max(expected.abs().max(), 1e-6), name


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
@pytest.mark.parametrize("magnitude", [0.043, 0.37, 0.81])
@pytest.mark.parametrize("name", peer.OPERATIONS)
def test_each_operation(ours, name, magnitude, dtype):
    low, high, change = peer.OPERATIONS[name]
    images = torch.rand(2, 3, 37, 45, dtype=dtype).double().requires_grad_()
    amount = torch.tensor(low + (high - low) * magnitude, dtype=dtype).double().requires_grad_()
    output = change(images, amount, peer.Random(0))
    seed = torch.rand_like(output)
    grads = torch.autograd.grad(output, [images, amount], seed, materialize_grads=True)
    given = {"images": channels_last(images), "amount": amount, "seed": channels_last(seed)}
    found = ours("operation", name, {key: x.to(dtype) for key, x in given.items()})

    tolerance = 1e-9 if dtype == torch.float64 else 1e-4
    assert_close(found["output"], channels_last(output), tolerance)
    assert_close(found["images"], channels_last(grads[0]), tolerance)
    assert_close(found["amount"], grads[1], tolerance)


def players():
    policy = peer.Policy(peer.SubPolicy(4) for _ in range(3)).double()
    critic = peer.Critic(3, 8).double()
    images, labels = torch.rand(8, 3, 40, 48).double(), torch.arange(8) % 3
    given = {"images": channels_last(images), "labels": labels}
    given |= {key: x.clone() for key, x in named(policy, critic, "state_dict").items()}
    return policy, critic, images, labels, given


def named(policy, critic, what):
    return {
        f"{prefix}.{name}": x
        for prefix, module in (("policy", policy), ("critic", critic.net))
        for name, x in dict(getattr(module, what)()).items()
    }


def assert_same_gradients(found, policy, critic, tolerance):
    parameters = named(policy, critic, "named_parameters")
    expected = {
        name: x.grad for name, x in parameters.items() if x.grad is not None and x.grad.any()
    }
    assert {key[5:] for key, x in found.items() if key.startswith("grad.") and x.any()} == set(
        expected
    )
    for name, grad in expected.items():
        assert_close(found[f"grad.{name}"], grad, tolerance, name)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-8), (torch.float32, 1e-3)])
def test_gradient_penalty(ours, dtype, tolerance):
    policy, critic, images, _, given = players()
    found = ours("penalty", "-", given | {"images": given["images"].to(dtype)})
    penalty = peer.gradient_penalty(critic, images[:4], images[4:], peer.Random(0))
    penalty.backward()
    assert_close(found["losses"], penalty, tolerance)
    assert_same_gradients(found, policy, critic, tolerance)


def test_a_whole_step(ours):
    policy, critic, images, labels, given = players()
    found = ours("step", "-", given)
    losses = peer.Game(policy, critic).step(images, labels, peer.Random(0))
    assert found["losses"].tolist() == pytest.approx(losses, rel=1e-7)
    assert_same_gradients(found, policy, critic, 1e-6)
    for name, x in named(policy, critic, "state_dict").items():
        assert_close(found[name], x, 1e-6, name)


def as_levels(normalised):
    mean, deviation = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
    return 255 * (normalised.permute(1, 2, 0) * deviation + mean)


# Albumentations shifts by whole pixels, so these shifts are whole.
AMOUNTS = {
    "contrast": 1.7,
    "solarize": 0.61,
    "rotate": 33.0,
    "shift-x": 0.25,
    "shift-y": -0.375,
    "scale": 0.6,
}


@pytest.mark.parametrize("name", peer.OPERATIONS)
def test_albumentations_does_what_we_replay(ours, tmp_path, name):
    coarse = torch.rand(1, 3, 5, 6) * 200 + 30
    image = channels_last(torch.nn.functional.interpolate(coarse, (64, 80), mode="bilinear"))[
        0
    ].byte()
    amount = torch.tensor(
        AMOUNTS.get(name, 0.1 if name.startswith("hole") else -0.2 if name == "green" else 0.2)
    )
    found = ours("replay", name, {"image": image, "amount": amount * ("flip" not in name)})["image"]
    transform = albumentations.load(tmp_path / "out.safetensors.json")
    transform.set_random_seed(0)
    theirs = as_levels(transform(image=image.numpy())["image"])

    assert not found.equal(image)
    if name.startswith("hole"):  # at other places, which may overlap
        assert (theirs < 1).sum().item() == pytest.approx((found == 0).sum().item(), rel=0.15)
    else:
        assert (theirs - found).abs().max() < 1.5


@pytest.mark.parametrize(("mode", "fit"), [("RGB", "pad"), ("L", "stretch"), ("RGB", "crop")])
def test_albumentations_loads_a_searched_policy(tmp_path, mode, fit):
    random = np.random.default_rng(0)
    for i in range(16):
        pixels = random.integers(0, 255, (50, 70, 3), np.uint8)
        (tmp_path / f"data/{i % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).convert(mode).save(tmp_path / f"data/{i % 2}/{i}.png")
    flags = f"--size 48x40 --fit {fit} --epochs 1 --critic-width 8".split()
    run("tiny-ortho", "autoaugment", tmp_path / "data", *flags, "--out", tmp_path / "run")
    transform = albumentations.load(tmp_path / "run/policy.json")
    variants = torch.stack([transform(image=pixels)["image"] for _ in range(300)])
    assert variants.shape == (300, 3, 40, 48)
    assert len(variants.unique(dim=0)) > 30


def rays_epochs(scores, order, grace, reduction):
    asha = ASHAScheduler("epoch", "score", "max", scores.shape[1], grace, reduction)
    trials = [SimpleNamespace(trial_id=i, epochs=0, goes_on=True) for i in range(len(scores))]
    for trial in trials:
        asha.on_trial_add(None, trial)
    for trial in (trials[i] for i in order):
        if trial.goes_on:
            trial.epochs += 1
            result = {"epoch": trial.epochs, "score": scores[trial.trial_id, trial.epochs - 1]}
            trial.goes_on = asha.on_trial_result(None, trial, result) == asha.CONTINUE
    return [trial.epochs for trial in trials]


@pytest.mark.filterwarnings("ignore:All-NaN")
@pytest.mark.parametrize("seed", range(30))
def test_asha_stops_what_ray_stops(ours, seed):
    random = np.random.default_rng(seed)
    trials, epochs = 40, random.integers(4, 70)
    grace, reduction = random.integers(1, 4), random.integers(2, 6)
    pace = random.uniform(0.02, 1, (trials, 1))
    scores = random.uniform(0.5, 1, (trials, 1)) * (1 - np.exp(-pace * np.arange(1, epochs + 1)))
    scores = (scores + random.normal(0, 0.03, scores.shape)).round(1 + seed % 3)  # with ties
    scores[random.random(scores.shape) < 0.02] = np.nan
    order = np.arange(trials).repeat(epochs)
    if seed % 2:  # as if they ran side by side
        random.shuffle(order)
    given = {"scores": scores, "order": order, "grace": grace, "reduction": reduction}
    found = ours("asha", "-", {key: torch.tensor(x) for key, x in given.items()})["epochs"]
    assert found.tolist() == rays_epochs(scores, order, grace, reduction)
    assert found.min() < epochs


@pytest.mark.parametrize("folds", [2, 3, 4, 5, 10, 31, 200])
def test_t_statistics(ours, folds):
    random = np.random.default_rng(folds)
    first = random.normal(0.7, 0.05, folds)
    second = first + random.normal(0.02, 0.03, folds)
    found = ours("t-tests", "-", {"first": torch.tensor(first), "second": torch.tensor(second)})
    interval = stats.t.interval(0.95, folds - 1, first.mean(), stats.sem(first))
    corrected = stats.ttest_rel(second, first).statistic / np.sqrt(1 + folds / (folds - 1))
    close = partial(pytest.approx, rel=1e-9, abs=1e-13)
    assert found["interval"].tolist() == close(interval)
    assert found["independent"].tolist() == close(tuple(stats.ttest_ind(second, first)))
    assert found["corrected"].tolist() == close(
        (corrected, 2 * stats.t.sf(abs(corrected), folds - 1))
    )
