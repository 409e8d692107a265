"""Metrics against scikit-learn and SciPy, and Grad-CAM against PyTorch."""

import json

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.numpy import load_file, save_file
from scipy import stats
from sklearn import metrics
from test_models import create_model
from test_predict import run, save_timm_folder


def measured(folder, labels, probabilities):
    save_file({"labels": labels, "probabilities": probabilities}, folder / "in")
    run("image-probe", "metrics", folder / "out", folder / "in")
    return json.loads((folder / "out").read_text())["test"]


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(40))
def test_every_figure(tmp_path, seed):
    random = np.random.default_rng(seed)
    count, classes = random.integers(2, 80), list(range(random.integers(2, 7)))
    labels = random.integers(0, len(classes) - seed % 2, count)  # the last may be absent
    truth = np.eye(len(classes))[labels]
    scores = random.integers(1, 4, truth.shape) + truth  # with many ties
    probabilities = scores / scores.sum(1, keepdims=True)
    guesses = probabilities.argmax(1)
    ours = measured(tmp_path, labels, probabilities)

    each = metrics.precision_recall_fscore_support(
        labels, guesses, labels=classes, zero_division=np.nan
    )
    macro = metrics.precision_recall_fscore_support(
        labels, guesses, average="macro", zero_division=0
    )
    specificities = [
        metrics.recall_score(labels != c, guesses != c, zero_division=np.nan) for c in classes
    ]
    areas = [metrics.roc_auc_score(labels == c, probabilities[:, c]) for c in classes]
    confidence = probabilities.max(1)
    tenths = np.ceil(10 * confidence).astype(int)
    expected = {
        "accuracy": metrics.accuracy_score(labels, guesses),
        "confusion": metrics.confusion_matrix(labels, guesses, labels=classes),
        "class_specificity": specificities,
        "macro_specificity": np.nan_to_num(specificities)[np.union1d(labels, guesses)].mean(),
        "class_auc": areas,
        "macro_auc": np.mean(areas),
        "micro_auc": metrics.roc_auc_score(truth, probabilities, average="micro"),
        "calibration_error": np.abs(np.bincount(tenths, confidence - (labels == guesses))).sum()
        / count,
    }
    for number, name in enumerate(["precision", "recall", "f1"]):
        expected |= {f"class_{name}": each[number], f"macro_{name}": macro[number]}
    for name, weights in {
        "kappa": None,
        "kappa_linear": "linear",
        "kappa_quadratic": "quadratic",
    }.items():
        expected[name] = metrics.cohen_kappa_score(labels, guesses, labels=classes, weights=weights)
    for name, value in expected.items():
        np.testing.assert_allclose(np.array(ours[name], float), value, atol=1e-12, err_msg=name)


def test_intervals_are_scipy_s_within_sampling_noise(tmp_path):
    random = np.random.default_rng(0)
    labels = random.integers(0, 2, 300)
    scores = 1 / (1 + np.exp(random.normal(0.5 - labels)))
    ours = measured(tmp_path, labels, np.stack([1 - scores, scores], 1))["intervals"]["macro_auc"]
    theirs = stats.bootstrap(
        (labels, scores),
        metrics.roc_auc_score,
        paired=True,
        method="percentile",
        n_resamples=2000,
        rng=random,
    )
    np.testing.assert_allclose(ours, theirs.confidence_interval, atol=0.3 * theirs.standard_error)


@pytest.mark.parametrize(("first", "second"), [(0, 1), (3, 3), (2, 11), (60, 41), (2400, 2600)])
def test_mcnemar_is_the_binomial_test(tmp_path, first, second):
    run("image-probe", "mcnemar", tmp_path / "p", first, second)
    assert float((tmp_path / "p").read_text()) == pytest.approx(
        stats.binomtest(first, first + second).pvalue, rel=1e-8
    )


@pytest.mark.parametrize(
    ("name", "layer"),
    [
        ("resnet18", "layer4"),
        ("vgg11", "features"),
        ("densenet121", "features.norm5"),
        ("mobilenetv2_100", "bn2"),
        ("vit_tiny_patch16_224", "blocks.11.norm1"),
        ("convit_tiny", "blocks.11.norm1"),
        ("swin_tiny_patch4_window7_224", "layers.3.blocks.1.norm1"),
    ],
)
def test_grad_cam(tmp_path, name, layer):
    torch.manual_seed(0)
    network = create_model(name, (224, 224)).eval()
    save_timm_folder(network, tmp_path / "model")
    coarse = np.random.default_rng(0).integers(0, 256, (9, 9, 3), dtype=np.uint8)
    picture = Image.fromarray(coarse).resize((300, 280))
    picture.save(tmp_path / "picture.png")
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    outputs = []
    network.get_submodule(layer).register_forward_hook(lambda _, __, output: outputs.append(output))
    logits = network(transform(picture)[None])[0]

    def channels_last(x):
        if x.ndim == 3:
            return x[0, 1:].reshape(14, 14, -1)
        return x[0] if name.startswith("swin") else x[0].movedim(0, -1)

    maps = []
    for label, logit in enumerate(logits):
        (gradient,) = torch.autograd.grad(logit, outputs[0], retain_graph=True)
        evidence = (
            (channels_last(outputs[0]) * channels_last(gradient).mean((0, 1)))
            .sum(-1)
            .relu()
            .detach()
        )
        maps.append((evidence - evidence.min()) / (evidence.max() - evidence.min()).clamp(1e-30))
        run(
            "image-probe",
            "grad-cam",
            tmp_path / "map",
            tmp_path / "model",
            tmp_path / "picture.png",
            label,
        )
        np.testing.assert_allclose(load_file(tmp_path / "map")["map"], maps[-1], atol=1e-3)
    assert torch.stack(maps).max() == 1
