"""Measures each part of docs/benchmarks.md, and writes it into the page."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import charts
import commands
import embedding
import growth
import memory
import speed
import timing
import torch
from tables import Table, replace_part

DOCS = Path(__file__).parent.parent / "docs"
LADDER_SHAPE = "16x12x197x64"
LENGTHS = [128, 256, 512, 1024, 2048, 4096]


@dataclass
class Setup:
    bench: list[str]
    standard_cases: list[str]
    rounds: int
    seed: int

    def program(self, name: str) -> Path:
        return Path(self.bench[0]).with_name(name)


def _least_bytes(case: str) -> int:
    """What a forward fp32 matmul or attention must read and write; 0 for another case."""
    kind, _, shape = case.rpartition("/")
    n = [int(size) for size in shape.split("x")]
    if kind == "matmul/fp32":
        return 4 * (n[0] * n[1] + n[1] * n[2] + n[0] * n[2])
    return 16 * n[0] * n[1] * n[2] * n[3] if kind == "attention/fwd/fp32" else 0


def standard(setup: Setup) -> str:
    text, results = speed.peer_table(setup.bench, setup.standard_cases, setup.rounds)
    with timing.serve(setup.bench, "copy/fp32/100000000") as copying:
        copying.seconds()
    points = [(r, float(_least_bytes(r.case))) for r in results if _least_bytes(r.case)]
    charts.roofline(points, copying.latest["bytes"], DOCS / "roofline.svg")
    processor = torch.cpu.get_capabilities()["cpu_name"]
    kernels = torch.backends.cpu.get_cpu_capability()
    threads = torch.get_num_threads()
    return f"{processor}, {kernels}, {threads} threads, {setup.rounds} rounds.\n\n{text}"


def drawn(setup: Setup) -> str:
    cases = speed.drawn_cases(setup.seed)
    return speed.peer_table(setup.bench, cases, setup.rounds, runtimes=False)[0]


def detectors(setup: Setup) -> str:
    cases = [
        "light_keypoint_rcnn/fwdbwd/fp32/2x384",
        "light_keypoint_rcnn/fwd/fp32/1x384",
        "keypoint_rcnn/fwdbwd/fp32/1x640",
        "keypoint_rcnn/fwd/fp32/1x800",
    ]
    return speed.peer_table(setup.bench, cases, setup.rounds, runtimes=False)[0]


def policy_search(setup: Setup) -> str:
    cases = [f"autoaugment/fp32/{shape}" for shape in ("8x96", "32x64", "8x256")]
    return speed.peer_table(setup.bench, cases, setup.rounds, runtimes=False)[0]


def peak_memory(setup: Setup) -> str:
    return memory.table(setup.bench, [c for c in setup.standard_cases if c.startswith("train/")])


def whole_commands(setup: Setup) -> str:
    return commands.table(setup.program("tiny-ortho"), commands.DATA_SETS)


def ladder(setup: Setup) -> str:
    command: list[str | Path] = [setup.program("attention-ladder"), LADDER_SHAPE]
    text = subprocess.check_output(command, text=True, env=timing.plain_environment())
    print(text)
    rows = [line.split("|") for line in text.splitlines()[2:]]
    shares = {row[1].strip(): float(row[-2].strip(" %")) for row in rows}
    charts.ladder(shares, f"Attention forward, {LADDER_SHAPE}", DOCS / "ladder.svg")
    return text


def length(setup: Setup) -> str:
    table = Table(
        "Tokens",
        "Ours, ms",
        "Over PyTorch",
        "Ours, MB",
        "PyTorch less its imports, MB",
        "Scores, if kept, MB",
    )
    times: dict[str, list[float]] = {}
    sizes: dict[str, list[float]] = {}
    for tokens in LENGTHS:
        case = f"attention/fwdbwd/fp32/1x12x{tokens}x64"
        result = speed.beside_peers(setup.bench, case, setup.rounds, runtimes=False)
        megabytes = {
            timing.OURS: memory.ours(setup.bench, case).growth,
            "PyTorch": memory.pytorch(case).growth,
            "the scores, if kept": 12 * tokens**2 * 4 / 1e6,
        }
        for who in result.seconds:
            times.setdefault(who, []).append(result.time(who) * 1000)
        for who, size in megabytes.items():
            sizes.setdefault(who, []).append(size)
        figures = (f"{size:.0f}" for size in megabytes.values())
        table.add(
            tokens, f"{result.time() * 1000:.1f}", f"{result.speed_up('PyTorch'):.2f}", *figures
        )
    charts.against_length(LENGTHS, {"ms": times, "Peak MB": sizes}, DOCS / "length.svg")
    return table.text


PARTS: dict[str, Callable[[Setup], str]] = {
    "standard": standard,
    "drawn": drawn,
    "detectors": detectors,
    "autoaugment": policy_search,
    "memory": peak_memory,
    "commands": whole_commands,
    "growth": lambda setup: growth.table(setup.program("tiny-ortho")),
    "startup": lambda setup: embedding.startup(setup.program("tiny-ortho").parent),
    "int8": lambda setup: embedding.int8(setup.bench, setup.rounds),
    "ladder": ladder,
    "length": length,
}


def write(setup: Setup, parts: list[str]) -> None:
    if unknown := set(parts) - set(PARTS):
        raise SystemExit(f"--only: expected some of {', '.join(PARTS)}, got {', '.join(unknown)}")
    for name in parts:
        print(f"\n## {name}\n", flush=True)
        replace_part(DOCS / "benchmarks.md", name, PARTS[name](setup))
