"""What an embedder pays: examples/embed beside a C++ program on ONNX Runtime, and int8."""

import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
import peer_runtimes
import timing
import torch
from PIL import Image
from tables import Table

ROOT = Path(__file__).parent.parent
STARTS = 31
INT8_CASES = [
    ("resnet18", "1x224"),
    ("resnet50", "1x224"),
    ("vit_base_patch16_224", "1x224"),
    ("resnet34", "7x150"),
    ("vit_small_patch16_224", "4x320"),
    ("mobilenetv2_100", "1x224"),
]

Command = list[str | Path]


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


@dataclass
class Start:
    label: str
    seconds: float  # until the label is printed
    megabytes: float


def _start(command: Command) -> Start:
    """GNU time starts it, since a child of this large process would inherit its peak memory."""
    begun = time.perf_counter()
    pipe = subprocess.PIPE
    with subprocess.Popen(
        ["time", "-f", "%M", *command],
        stdout=pipe,
        stderr=pipe,
        text=True,
        env=timing.plain_environment(),
    ) as process:
        assert process.stdout
        assert process.stderr
        label = process.stdout.readline().strip()
        seconds = time.perf_counter() - begun
        return Start(label, seconds, int(process.stderr.read()) * 1024 / 1e6)


def _build_ours(build: Path, folder: Path) -> tuple[Path, float]:
    _run("cmake", "--install", build, "--prefix", folder / "prefix")
    found = f"-DCMAKE_PREFIX_PATH={folder}/prefix"
    _run("cmake", "-S", ROOT / "examples/embed", "-B", folder / "ours", found)
    begun = time.perf_counter()
    _run("cmake", "--build", folder / "ours")
    return folder / "ours/embed", time.perf_counter() - begun


def _build_peer(folder: Path) -> Path:
    """The wheel has the library that the other tables time, but no headers."""
    (library,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")
    (folder / "libonnxruntime.so.1").symlink_to(library)
    _run(
        *("g++", "-std=c++20", "-O2", "-s", f"-DTHREADS={torch.get_num_threads()}"),
        *(ROOT / "bench/peer_embed.cpp", "-o", folder / "peer"),
        f"-I{os.environ['ONNXRUNTIME_ROOT']}/include/onnxruntime/core/session",
        *(library, f"-Wl,-rpath,{folder}"),
    )
    return folder / "peer"


def startup(programs: Path) -> str:
    if not Path(os.environ["ONNXRUNTIME_ROOT"]).exists():
        raise SystemExit("the start-up table needs micromamba, or else ONNXRUNTIME_ROOT")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        embed, compile_seconds = _build_ours(programs.parent, folder)
        peer = _build_peer(folder)
        random = np.random.default_rng(0)
        for i in range(20):
            blotches = Image.fromarray(random.integers(0, 256, (7, 7, 3), dtype=np.uint8))
            (folder / "data" / str(i % 2)).mkdir(parents=True, exist_ok=True)
            blotches.resize((224, 224)).save(folder / "data" / str(i % 2) / f"{i}.jpg")
        image, model = folder / "data/0/0.jpg", folder / "run/model.safetensors"
        tool = programs / "tiny-ortho"
        training = ("--model", "resnet18", "--weights", "none", "--epochs", "1")
        _run(tool, "train", folder / "data", *training, "--out", model.parent)
        small = ("--precision", "int8", "--least-agreement", "0", "--out", folder / "int8")
        _run(tool, "export", model, *small)

        ours: dict[str, Command] = {
            "tiny_ortho": [embed, model, image],
            "tiny_ortho, int8": [embed, folder / "int8", image],
        }
        peers: dict[str, Command] = {
            f"ONNX Runtime, {way}": [peer, file, image, "1" if optimises else "0"]
            for way, (file, optimises) in peer_runtimes.resnet18_files(model, folder).items()
        }
        starts: dict[str, list[Start]] = {who: [] for who in ours | peers}
        for _ in range(STARTS):
            for who, command in (ours | peers).items():
                starts[who].append(_start(command))
        if len({starts[who][0].label for who in ["tiny_ortho", *peers]}) != 1:
            raise SystemExit("the programs give different labels")

        table = Table("Program", "To the first label, ms", "Over ours in fp32", "Peak memory, MB")
        for who, own in starts.items():
            pairs = zip(own, starts["tiny_ortho"], strict=True)
            table.add(
                who,
                f"{statistics.median(start.seconds for start in own) * 1000:.0f}",
                f"{statistics.median(a.seconds / b.seconds for a, b in pairs):.2f}",
                f"{max(start.megabytes for start in own):.0f}",
            )
        size = embed.stat().st_size / 1e6
        table.say(f"\nOur program is {size:.2f} MB, and compiled in {compile_seconds:.0f} s.")
    return table.text


def int8(bench: list[str], rounds: int) -> str:
    table = Table("Case", "Ours, ms", "Over our fp32", "Over OpenVINO's int8")
    for name, shape in INT8_CASES:
        case = f"infer/{name}/int8/{shape}"
        peer = timing.quickest_of([peer_runtimes.ways_for(case)["OpenVINO"]()])
        with timing.serve(bench, f"infer/{name}/fp32/{shape}") as wide:
            result = timing.race(bench, case, {"fp32": wide.seconds, "OpenVINO": peer}, rounds)
        ratios = (f"{result.speed_up(who):.2f}" for who in ("fp32", "OpenVINO"))
        table.add(f"`{case}`", f"{result.time() * 1000:.1f}", *ratios)
    return table.text
