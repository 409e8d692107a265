"""Decoding, resizing and preprocessing against Pillow and timm."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import timm.data
from PIL import Image, ImageOps
from safetensors.numpy import load_file

FILTERS = {"bilinear": Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}
ORIENTATION_TAG = 0x0112


def probe(*arguments):
    program = Path(os.environ["TINY_ORTHO_BIN"]) / "image-probe"
    subprocess.run([program, *map(str, arguments)], check=True)


def noise(width, height, mode="RGB"):
    random = np.random.default_rng([width, height])
    samples = random.integers(0, 256, (height, width, 4), dtype=np.uint8)
    return Image.fromarray(samples).convert("RGB" if mode == "P" else "RGBA").convert(mode)


def upright_samples(path):
    """RGB, except for 16-bit grey, which Pillow's conversion would clip."""
    with Image.open(path) as stored:
        image = ImageOps.exif_transpose(stored)
        return np.asarray(image if image.mode == "I;16" else image.convert("RGB"))


def assert_decoded_as_by_pillow(paths, folder):
    assert paths
    probe("decode", folder, *paths)
    for number, path in enumerate(paths):
        ours, theirs = upright_samples(folder / f"{number}.png"), upright_samples(path)
        if ours.ndim < theirs.ndim:  # Pillow keeps only the high byte of 16-bit grey with alpha
            ours, theirs = ours >> 8, theirs[..., 0]
        np.testing.assert_array_equal(ours, theirs, err_msg=str(path))


def test_every_mode_decodes_as_in_pillow(tmp_path):
    modes = {"png": ["1", "L", "LA", "P", "RGB", "RGBA"], "bmp": ["1", "L", "P", "RGB", "RGBA"]}
    paths = []
    for extension, names in modes.items():
        for mode in names:
            paths.append(tmp_path / f"{mode}.{extension}")
            noise(37, 23, mode).save(paths[-1])
    paths.append(tmp_path / "deep.png")
    Image.fromarray(np.arange(0, 65536, 64, dtype=np.uint16).reshape(32, 32)).save(paths[-1])
    assert_decoded_as_by_pillow(paths, tmp_path / "decoded")


def test_jpeg_decodes_as_in_pillow(tmp_path):
    settings = [{"subsampling": subsampling} for subsampling in ["4:4:4", "4:2:2", "4:2:0"]]
    settings += [{"progressive": True}, {"restart_marker_blocks": 3}, {"quality": 10}]
    paths = []
    for mode in ["L", "RGB"]:
        for options in settings:
            paths.append(tmp_path / f"{len(paths)}.jpg")
            noise(101, 67, mode).save(paths[-1], **options)
    assert_decoded_as_by_pillow(paths, tmp_path / "decoded")


def test_cmyk_jpeg_is_within_three_levels(tmp_path):
    noise(40, 30, "CMYK").save(tmp_path / "print.jpg")
    probe("decode", tmp_path, tmp_path / "print.jpg")
    ours = upright_samples(tmp_path / "0.png").astype(int)
    assert np.abs(ours - upright_samples(tmp_path / "print.jpg")).max() <= 3


@pytest.mark.parametrize("extension", ["jpg", "png"])
def test_orientations_turn_as_in_pillow(tmp_path, extension):
    paths = []
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[ORIENTATION_TAG] = orientation
        paths.append(tmp_path / f"{orientation}.{extension}")
        noise(30, 20).save(paths[-1], exif=exif)
    assert_decoded_as_by_pillow(paths, tmp_path / "decoded")


@pytest.mark.filterwarnings("ignore:Palette images with Transparency")
def test_real_files_decode_as_in_pillow(tmp_path):
    if not os.environ.get("TINY_ORTHO_TEST_DATA"):
        pytest.skip("TINY_ORTHO_TEST_DATA does not name a folder of real images")
    data = Path(os.environ["TINY_ORTHO_TEST_DATA"])
    photographs = sorted(data.rglob("*.jpg"))
    paths = {*data.rglob("*.png"), *data.rglob("exif/*.jpg"), *photographs[::50]}
    assert_decoded_as_by_pillow(sorted(paths), tmp_path)


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("interpolation", FILTERS)
def test_resizing_equals_pillow(tmp_path, mode, interpolation):
    sizes = np.exp(np.random.default_rng(0).uniform(0, 6.5, (100, 4))).astype(int).tolist()
    for old_width, old_height, width, height in [*sizes, (1935, 2400, 181, 224), (9, 9, 9, 4)]:
        image = noise(old_width, old_height, mode)
        image.save(tmp_path / "in.png", compress_level=0)
        probe("resize", tmp_path / "out.png", tmp_path / "in.png", width, height, interpolation)
        with Image.open(tmp_path / "out.png") as ours:
            expected = image.resize((width, height), FILTERS[interpolation])
            np.testing.assert_array_equal(ours, expected, err_msg=f"from {image.size}")


@pytest.mark.parametrize(("width", "height"), [(224, 224), (299, 299), (160, 256)])
@pytest.mark.parametrize(
    ("fit", "fraction"), [("crop", 0.875), ("crop", 0.9), ("crop", 0.95), ("stretch", 1.0)]
)
def test_the_input_equals_timms(tmp_path, width, height, fit, fraction):
    transform = timm.data.create_transform(
        (3, height, width),
        interpolation="bicubic",
        crop_pct=fraction,
        crop_mode="center" if fit == "crop" else "squash",
    )
    source, result = tmp_path / "in.png", tmp_path / "input.safetensors"
    for number, size in enumerate(np.random.default_rng(1).integers(30, 700, (12, 2)).tolist()):
        image = noise(*size, mode="L" if number % 2 else "RGB")
        image.save(source, compress_level=0)
        probe("input", result, source, width, height, "bicubic", fit, fraction)
        expected = transform(image.convert("RGB")).permute(1, 2, 0)
        np.testing.assert_array_equal(load_file(result)["input"], expected, err_msg=f"from {size}")
