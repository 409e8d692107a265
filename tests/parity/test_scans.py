"""TIFF against Pillow, and DICOM against pydicom."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import pixels, uid
from test_images import ORIENTATION_TAG, assert_decoded_as_by_pillow, noise, probe, upright_samples
from test_predict import run

PATIENT = "Doe^Jane"


def save_dicom(path, values, photometric="MONOCHROME2", bits=None, syntax=None, **fields):
    scan = pydicom.Dataset()
    scan.SOPClassUID = uid.CTImageStorage
    scan.PatientName = PATIENT
    scan.set_pixel_data(values, photometric, bits or 8 * values.itemsize)
    scan.update(fields)
    if syntax:
        scan.compress(syntax)
    path.parent.mkdir(exist_ok=True)
    scan.save_as(path, enforce_file_format=True)
    return path


def as_a_viewer_shows(path):
    scan = pydicom.dcmread(path)
    if scan.SamplesPerPixel == 3:
        return scan.pixel_array
    values = pixels.apply_modality_lut(scan.pixel_array, scan)
    if "VOILUTSequence" in scan:
        shades = pixels.apply_voi(values, scan) / (2 ** scan.VOILUTSequence[0].LUTDescriptor[2] - 1)
    elif "WindowCenter" in scan:
        black, white = pixels.apply_windowing(np.array([-1e9, 1e9]), scan)
        shades = (pixels.apply_windowing(values, scan) - black) / (white - black)
    else:
        shades = (values - values.min()) / np.ptp(values.astype(float))
    return (
        255 * (1 - shades if scan.PhotometricInterpretation == "MONOCHROME1" else shades)[..., None]
    )


def assert_shown_as_by_pydicom(path, folder):
    probe("decode", folder, path)
    ours, theirs = upright_samples(folder / "0.png").astype(float), as_a_viewer_shows(path)
    is_converted = pydicom.dcmread(path).PhotometricInterpretation.startswith("YBR")
    assert np.abs(ours - theirs).max() <= (1 if is_converted else 0.5001), path


def refusal(*arguments):
    program = Path(os.environ["TINY_ORTHO_BIN"]) / "tiny-ortho"
    result = subprocess.run(
        [program, *map(str, arguments)], capture_output=True, text=True, check=False
    )
    assert result.returncode == 1
    return result.stderr


def test_tiff_decodes_as_in_pillow(tmp_path):
    paths = []
    deep = Image.fromarray(np.arange(0, 65536, 64, dtype=np.uint16).reshape(32, 32))
    for image in [deep, *(noise(37, 23, mode) for mode in ["1", "L", "LA", "P", "RGB", "RGBA"])]:
        for compression in ["raw", "tiff_lzw", "tiff_adobe_deflate", "packbits"]:
            paths.append(tmp_path / f"{len(paths)}.tif")
            image.save(paths[-1], compression=compression, strip_size=200)
    for orientation in range(1, 9):
        for mode in ["RGB", "P"]:
            paths.append(tmp_path / f"{len(paths)}.tif")
            noise(30, 20, mode).save(
                paths[-1], tiffinfo={ORIENTATION_TAG: orientation}, compression="tiff_lzw"
            )
    paths.append(tmp_path / "lossy.tif")
    noise(40, 30).save(paths[-1], compression="jpeg")
    assert_decoded_as_by_pillow(paths, tmp_path / "decoded")


@pytest.mark.parametrize(
    "syntax", [None, uid.RLELossless, uid.JPEG2000Lossless, uid.JPEGLSLossless]
)
@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize("curve", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
def test_dicom_is_rescaled_and_windowed(tmp_path, syntax, photometric, curve):
    values = np.random.default_rng(0).integers(0, 4096, (40, 50), dtype=np.uint16)
    display = {"WindowCenter": 300, "WindowWidth": 1500, "VOILUTFunction": curve}
    path = save_dicom(
        tmp_path / "IM1",
        values,
        photometric,
        12,
        syntax,
        RescaleSlope=0.5,
        RescaleIntercept=-1000,
        **display,
    )
    assert_shown_as_by_pydicom(path, tmp_path)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_real_dicom_files(tmp_path):
    if not os.environ.get("TINY_ORTHO_TEST_DATA"):
        pytest.skip("TINY_ORTHO_TEST_DATA does not name a folder of real images")
    paths = sorted(Path(os.environ["TINY_ORTHO_TEST_DATA"]).rglob("*.dcm"))
    assert paths
    for path in paths:
        if pydicom.dcmread(path).get("NumberOfFrames", 1) == 1:
            assert_shown_as_by_pydicom(path, tmp_path)


@pytest.fixture
def model(tmp_path):
    for number in range(8):
        (tmp_path / "data" / "AB"[number % 2]).mkdir(parents=True, exist_ok=True)
        noise(40, 40 + number).save(tmp_path / "data" / "AB"[number % 2] / f"{number}.png")
    run(
        "tiny-ortho",
        "train",
        tmp_path / "data",
        "--model",
        "vit_mini_patch8_48",
        "--epochs",
        1,
        "--out",
        tmp_path / "run",
    )
    return tmp_path / "run"


def test_one_picture_gives_one_prediction_however_it_was_saved(tmp_path, model):
    picture = noise(70, 50, "L")
    levels, folder = np.asarray(picture), tmp_path / "saved"
    save_dicom(folder / "plain", levels)
    save_dicom(folder / "inverted.dcm", 255 - levels, "MONOCHROME1")
    save_dicom(folder / "12.dcm", levels.astype(np.uint16) * 16 + levels // 16, bits=12)
    save_dicom(
        folder / "12-in-16.dcm",
        4095 - (levels.astype(np.uint16) * 16 + levels // 16),
        "MONOCHROME1",
    )
    save_dicom(folder / "16.dcm", levels.astype(np.uint16) * 257)
    save_dicom(folder / "colour.dcm", np.asarray(picture.convert("RGB")), "RGB")
    for extension in ["png", "tif", "bmp"]:
        for mode in ["L", "P", "RGB"]:
            picture.convert(mode).save(folder / f"{mode}.{extension}")
    for extension in ["png", "tif"]:
        Image.fromarray(levels.astype(np.uint16) * 257).save(folder / f"16.{extension}")
    lines = map(json.loads, run("tiny-ortho", "predict", model, folder, "--json").splitlines())
    logits = {line["file"]: line["logits"] for line in lines}
    assert len(logits) == 17
    assert all(value == logits[str(folder / "L.png")] for value in logits.values()), logits


@pytest.mark.parametrize("syntax", [None, uid.RLELossless, uid.JPEG2000Lossless, "tiff"])
def test_a_file_cut_off_anywhere_is_refused(tmp_path, model, syntax):
    picture, path = noise(64, 64, "L"), tmp_path / "whole.tif"
    if syntax == "tiff":
        picture.save(path)
    else:
        save_dicom(path, np.asarray(picture), syntax=syntax)
    whole = path.read_bytes()
    lengths = [*range(0, 700, 3), *range(700, len(whole) - 8, 211)]
    (tmp_path / "cut").mkdir()
    for length in lengths:
        (tmp_path / "cut" / f"{length}.dcm").write_bytes(whole[:length])
    assert f"could not read {len(lengths)} of {len(lengths)}" in refusal(
        "predict", model, tmp_path / "cut"
    )


def test_slice_sorts_a_series_and_writes_nothing_of_the_patient(tmp_path):
    random = np.random.default_rng(0)
    volume = random.integers(0, 256, (9, 30, 40)).astype(np.int16)
    series = {
        "SeriesInstanceUID": "1.2.3",
        "PixelSpacing": [0.3, 0.3],
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
    }
    for number, height in enumerate(random.permutation(9)):
        position = [0, 0, 0.5 * height - 2]
        save_dicom(
            tmp_path / "ct" / f"IM{number}",
            volume[height],
            ImagePositionPatient=position,
            InstanceNumber=number,
            **series,
        )
    save_dicom(tmp_path / "ct" / "scout", volume[0, :9], SeriesInstanceUID="1.2.4")

    def taken(name, *flags):
        said = run(
            "tiny-ortho",
            "slice",
            tmp_path / "ct",
            "--window",
            "128,256",
            "--out",
            tmp_path / name,
            *flags,
        )
        assert PATIENT not in said
        assert PATIENT.encode() not in (tmp_path / name).read_bytes()
        return upright_samples(tmp_path / name)[..., 0]

    np.testing.assert_array_equal(taken("middle.png"), volume[4])
    np.testing.assert_array_equal(
        taken("crop.png", "--at", 1, "--crop", "5,3,20,10"), volume[2, 3:13, 5:25]
    )
    np.testing.assert_allclose(
        taken("fused.png", "--at", 0, "--fuse", 4), (volume[0] + volume[8]) / 2, atol=0.5
    )
    assert taken("sheet.png", "--sheet").shape == (3 * 192, 3 * 256)
    assert "exists already" in refusal("slice", tmp_path / "ct", "--out", tmp_path / "sheet.png")


def item(**fields):
    dataset = pydicom.Dataset()
    dataset.update(fields)
    return [dataset]


@pytest.mark.parametrize("form", ["enhanced", "thickness", "captures"])
def test_slice_finds_the_geometry_of_other_exports(tmp_path, form):
    volume = np.random.default_rng(0).integers(0, 256, (5, 8, 8)).astype(np.uint16)
    window = {"WindowCenter": 128, "WindowWidth": 256}
    order = [3, 0, 4, 1, 2]
    if form == "enhanced":
        frames = [
            item(PlanePositionSequence=item(ImagePositionPatient=[0, 0, z / 2]))[0] for z in order
        ]
        save_dicom(
            tmp_path / "ct" / "IM",
            volume[order],
            SOPClassUID=uid.EnhancedCTImageStorage,
            PerFrameFunctionalGroupsSequence=frames,
            SharedFunctionalGroupsSequence=item(FrameVOILUTSequence=item(**window)),
        )
    elif form == "thickness":
        save_dicom(tmp_path / "ct" / "IM", volume, SliceThickness=0.5, **window)
    else:
        for z in order:
            save_dicom(
                tmp_path / "ct" / f"IM{9 - z}",
                volume[z],
                SOPClassUID=uid.SecondaryCaptureImageStorage,
                ImagePositionPatient=[0, 0, z / 2],
                **window,
            )
    run("tiny-ortho", "slice", tmp_path / "ct", "--at", 1.5, "--out", tmp_path / "slice.png")
    np.testing.assert_array_equal(upright_samples(tmp_path / "slice.png")[..., 0], volume[3])
