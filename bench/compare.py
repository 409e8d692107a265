"""Times tiny-ortho-bench beside PyTorch, and prints a Markdown table.

A machine's speed drifts, so each round times the ceiling, tiny_ortho and PyTorch back to back. The
table gives the medians of the ratios within rounds. With --device cuda, see compare_gpu.py.
"""

import argparse
import json
import os
import statistics
import subprocess
import time
from dataclasses import dataclass

import compare_gpu
import peer_pytorch
import torch

CEILING = "ceiling/fp32"
SECONDS_PER_TIMING = 0.5


@dataclass
class Round:
    ours: float  # seconds
    peer: float
    flops: float  # of one run
    ceiling: float  # flops per second


def time_peer(run: peer_pytorch.Run) -> float:
    count, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < SECONDS_PER_TIMING:
        run()
        count += 1
    return elapsed / count


def time_round(bench: list[str], case: str, peer_runs: list[peer_pytorch.Run]) -> Round:
    time.sleep(0.3)  # PyTorch's threads spin for a while before they sleep
    flags = ["--benchmark_format=json", f"--benchmark_min_time={SECONDS_PER_TIMING}"]
    # The allocator settings are the peer's. tiny_ortho runs as it comes.
    plain = {k: v for k, v in os.environ.items() if not k.startswith(("MALLOC_", "THP_"))}
    output = subprocess.check_output([*bench, CEILING, case, *flags], env=plain)
    ceiling, result = json.loads(output)["benchmarks"]
    seconds = result["real_time"] / 1000
    peer = min(time_peer(run) for run in peer_runs)
    return Round(seconds, peer, result.get("flops", 0) * seconds, ceiling["flops"])


def table_row(case: str, rounds: list[Round]) -> str:
    def share(seconds: list[float]) -> str:
        shares = [r.flops / s / r.ceiling for r, s in zip(rounds, seconds, strict=True)]
        return f"{statistics.median(shares):.0%}" if rounds[0].flops else "-"

    ours, peer = [r.ours for r in rounds], [r.peer for r in rounds]
    ratios = [r.peer / r.ours for r in rounds]
    cells = [
        f"`{case}`",
        f"{statistics.median(ours) * 1000:.1f}",
        f"{statistics.median(peer) * 1000:.1f}",
        f"**{statistics.median(ratios):.2f}** ({min(ratios):.2f}-{max(ratios):.2f})",
        share(ours),
        share(peer),
    ]
    return "| " + " | ".join(cells) + " |"


def print_table(bench: list[str], cases: list[str], round_count: int) -> None:
    print(f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads, {round_count} rounds\n")
    print("| Case | Ours, ms | PyTorch, ms | Speed-up (range) | Our share | PyTorch's share |")
    print("|---|--:|--:|--:|--:|--:|")
    ceilings = []
    for case in cases:
        peer_runs = [make_run() for make_run in peer_pytorch.ways_for(case).values()]
        for run in peer_runs * 2:  # twice, since the first step of an optimiser makes its state
            run()
        rounds = [time_round(bench, case, peer_runs) for _ in range(round_count)]
        ceilings += [r.ceiling / 1e9 for r in rounds]
        print(table_row(case, rounds), flush=True)
    if ceilings:
        print(f"\nShares are of the fp32 ceiling: {min(ceilings):.0f}-{max(ceilings):.0f} GFLOP/s.")


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="./run bench",
        description=__doc__,
        epilog="Example: ./run bench train/resnet18/fp32/8x256 --rounds 9",
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help="with none, the standard set")
    parser.add_argument("--program", default="build/bin/tiny-ortho-bench")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument(
        "--compiled", action="store_true", help="on CUDA: only the models, against torch.compile"
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    arguments = parser.parse_args()
    if arguments.compiled and arguments.device != "cuda":
        parser.error("--compiled needs --device cuda")
    torch.set_num_threads(arguments.threads)
    bench = [arguments.program, "--device", arguments.device, "--threads", str(arguments.threads)]
    listing = subprocess.run(
        [*bench, "--list", *arguments.cases], stdout=subprocess.PIPE, text=True, check=False
    )
    if listing.returncode != 0:
        raise SystemExit(listing.returncode)

    cases = [case for case in listing.stdout.split() if case != CEILING]
    if arguments.device == "cuda":
        compare_gpu.print_table(bench, cases, arguments.rounds, arguments.compiled)
    else:
        print_table(bench, cases, arguments.rounds)


if __name__ == "__main__":
    main()
