"""How a command's time and memory grow with ten times the images. The model is tiny, so that
whatever else grows can show."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import commands
import timing
from tables import Table

SIZES = (2000, 20000)
TRAINING = ["--model", "photo_cnn_facial", "--weights", "none", "--size", "32", "--epochs", "2"]


def _cost(command: list[str | Path]) -> tuple[float, float]:
    """Seconds, and peak resident megabytes."""
    done = subprocess.run(
        ["time", "--format", "%e %M", *command],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        env=timing.plain_environment(),
        check=False,
    )
    if done.returncode != 0:
        raise SystemExit(f"{command[:2]} failed:\n{done.stderr}")
    seconds, kilobytes = map(float, done.stderr.split()[-2:])
    return seconds, kilobytes * 1024 / 1e6


def _jobs(folder: Path) -> dict[str, list[str | Path]]:
    data, run, out = folder / "data", folder / "run", folder / "out"
    return {
        "`inspect`": ["inspect", data],
        "`train`, 2 epochs": ["train", data, *TRAINING, "--out", run],
        "`evaluate`": ["evaluate", run, data, "--out", out],
        "`cross-validate`, 3 folds": ["cross-validate", data, *TRAINING, "--folds=3", "--out", out],
        "`predict`, each image 5 times": ["predict", run, *[data] * 5],
    }


def table(program: Path) -> str:
    rows = Table("Job", *(f"{size:,} images" for size in SIZES), "Ratio of times")
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch) / str(size) for size in SIZES]
        for folder, size in zip(folders, SIZES, strict=True):
            commands.draw_images(folder / "data", size, (96, 96))
        for name in _jobs(folders[0]):
            costs = []
            for folder in folders:
                shutil.rmtree(folder / "out", ignore_errors=True)
                costs.append(_cost([program, *_jobs(folder)[name]]))
            cells = (f"{seconds:.1f} s, {megabytes:.0f} MB" for seconds, megabytes in costs)
            rows.add(name, *cells, f"{costs[1][0] / costs[0][0]:.1f}")
    return rows.text
