"""The table of compare.py for a GPU.

Both sides replay an op as a CUDA graph, going round the same number of random buffers, and wait for
the device only at the end of a timing. PyTorch's models run eagerly, or compiled and as a graph.
"""

import json
import math
import statistics
import subprocess
import time
import warnings
from dataclasses import dataclass

import peer_pytorch
import torch
from peer_pytorch import Run

DEVICE = "cuda"
SECONDS_PER_TIMING = 0.05


@dataclass
class Timing:
    ours: float  # seconds
    peers: dict[str, float]  # by way
    flops: float = 0  # of one pass
    bytes: float = 0

    def less(self, forward: "Timing") -> "Timing":
        """What backward takes, way by way."""
        shared = self.peers.keys() & forward.peers.keys()
        peers = {way: self.peers[way] - forward.peers[way] for way in shared}
        moved = self.bytes - forward.bytes
        return Timing(self.ours - forward.ours, peers, self.flops - forward.flops, moved)


def as_graph(runs: list[Run]) -> Run:
    def run_all() -> list[object]:
        return [run() for run in runs]  # held, so that each writes to memory of its own

    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):  # lets cuDNN choose, and an optimiser make its state
            run_all()
    with torch.cuda.graph(graph, stream=stream):
        run_all()
    return lambda: (graph.replay(), runs)  # the graph does not keep its inputs alive


def median_seconds(run: Run, rounds: int) -> float:
    def seconds_each(count: int) -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(count):
            run()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / count

    seconds_each(3)  # a warm-up
    count = math.ceil(SECONDS_PER_TIMING / seconds_each(2))
    return statistics.median(seconds_each(count) for _ in range(rounds))


def time_peers(case: str, buffers: int, rounds: int, compiled: bool) -> dict[str, float]:
    is_eager = peer_pytorch.is_model(case) and not compiled
    seconds, refusals = {}, []
    for way, make_run in peer_pytorch.ways_for(case, DEVICE, compiled).items():
        try:
            run = make_run() if is_eager else as_graph([make_run() for _ in range(buffers)])
            seconds[way] = median_seconds(run, rounds) / buffers
        except RuntimeError as refusal:  # as FlashAttention refuses a bias
            refusals.append(f"{way}: {refusal}")
    if not seconds:
        raise RuntimeError("PyTorch cannot run it; " + "; ".join(refusals))
    return seconds


def time_case(bench: list[str], case: str, rounds: int, compiled: bool) -> Timing:
    torch.cuda.empty_cache()
    flags = [f"--benchmark_min_time={SECONDS_PER_TIMING}", f"--benchmark_repetitions={rounds}"]
    command = [*bench, case, "--benchmark_format=json", *flags]
    repetitions = json.loads(subprocess.check_output(command, timeout=60))["benchmarks"][:rounds]
    seconds = [repetition["real_time"] / 1e6 for repetition in repetitions]
    first = repetitions[0]
    peers = time_peers(case, round(first.get("buffers", 1)), rounds, compiled)
    flops, moved = (first.get(rate, 0) * seconds[0] for rate in ("flops", "bytes"))
    return Timing(statistics.median(seconds), peers, flops, moved)


def table_row(case: str, timing: Timing, copy_bandwidth: float) -> str:
    way = min(timing.peers, key=timing.peers.__getitem__)
    cudnn = [seconds for name, seconds in timing.peers.items() if name.startswith("cuDNN")]
    rate = f"{timing.flops / timing.ours / 1e12:.1f} TFLOP/s" if timing.flops else "-"
    if timing.bytes:
        bandwidth = timing.bytes / timing.ours
        rate = f"{bandwidth / 1e9:.0f} GB/s"
        rate += f", {bandwidth / copy_bandwidth:.0%} of copy" if copy_bandwidth else ""
    cells = [
        f"`{case}`",
        f"{timing.ours * 1e6:.1f}",
        f"{timing.peers[way] * 1e6:.1f} ({way})",
        f"{min(cudnn) * 1e6:.1f}" if cudnn else "-",
        f"**{timing.peers[way] / timing.ours:.2f}**",
        rate,
    ]
    return "| " + " | ".join(cells) + " |"


def print_table(bench: list[str], cases: list[str], rounds: int, compiled: bool) -> None:
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no GPU.")
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False  # our fp32 is fp32
    warnings.simplefilter("ignore", UserWarning)  # each back end explains each refusal at length

    versions = f"PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}"
    print(f"{torch.cuda.get_device_name()}, {versions}, medians of {rounds} rounds\n")
    print("| Case | Ours, µs | PyTorch's best, µs | cuDNN, µs | Speed-up | Our rate |")
    print("|---|--:|--:|--:|--:|--:|")
    timings: dict[str, Timing] = {}
    copy_bandwidth, failures = 0.0, []
    for case in filter(peer_pytorch.is_model, cases) if compiled else cases:
        try:
            timing = timings[case] = time_case(bench, case, rounds, compiled)
        except (RuntimeError, subprocess.SubprocessError) as failure:
            failures.append(f"{case}: {failure}")
            print(f"| `{case}` | failed | | | | |", flush=True)
            continue
        if case.startswith("copy/"):  # the quicker side's, so that a slow copy flatters nobody
            copy_bandwidth = timing.bytes / min(timing.ours, *timing.peers.values())
        print(table_row(case, timing, copy_bandwidth), flush=True)
        if "/fwdbwd/" in case and (forward := timings.get(case.replace("/fwdbwd/", "/fwd/"))):
            print(
                table_row(case.replace("/fwdbwd/", "/bwd/"), timing.less(forward), copy_bandwidth)
            )
    if failures:
        raise SystemExit("\n".join(failures))
