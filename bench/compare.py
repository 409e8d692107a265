"""Times tiny_ortho beside PyTorch, ONNX Runtime and OpenVINO, or beside another build.

Given cases, it prints a table. With none, it measures all of docs/benchmarks.md and rewrites its
tables and charts, which takes about 40 minutes on two cores. With --device cuda it only prints.
"""

import argparse
import subprocess

import torch


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./run bench",
        description=__doc__,
        epilog="Example: ./run bench train/resnet18/fp32/8x256 --rounds 9",
    )
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help="tiny-ortho-bench --help has the forms"
    )
    parser.add_argument(
        "--only", nargs="+", metavar="PART", help="rewrite just these marked parts of the page"
    )
    parser.add_argument(
        "--against",
        metavar="PROGRAM",
        help="another build's tiny-ortho-bench; fails if this one is slower",
    )
    parser.add_argument("--program", default="build/bin/tiny-ortho-bench")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument(
        "--compiled", action="store_true", help="on CUDA: only the models, against torch.compile"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0, help="of the drawn sizes")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    arguments = parser.parse_args()
    if arguments.compiled and arguments.device != "cuda":
        parser.error("--compiled needs --device cuda")
    if arguments.device == "cuda" and (arguments.only or arguments.against):
        parser.error("--only and --against are for the CPU")
    if arguments.only and (arguments.cases or arguments.against):
        parser.error("--only takes no cases, and no other build")
    if min(arguments.rounds, arguments.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    torch.set_num_threads(arguments.threads)
    bench = [arguments.program, "--device", arguments.device, "--threads", str(arguments.threads)]
    listing = subprocess.run(
        [*bench, "--list", *arguments.cases], stdout=subprocess.PIPE, text=True, check=False
    )
    if listing.returncode != 0:
        raise SystemExit(listing.returncode)
    cases = [case for case in listing.stdout.split() if not case.startswith("ceiling/")]

    # Imported late, since a GPU's host need not have the CPU's peers.
    if arguments.device == "cuda":
        import compare_gpu

        return compare_gpu.print_table(bench, cases, arguments.rounds, arguments.compiled)
    import page
    import speed

    if arguments.against:
        is_as_quick = speed.build_table(bench, arguments.against, cases, arguments.rounds)
        raise SystemExit(0 if is_as_quick else 1)
    if arguments.cases:
        speed.peer_table(bench, cases, arguments.rounds)
    else:
        setup = page.Setup(bench, cases, arguments.rounds, arguments.seed)
        page.write(setup, arguments.only or list(page.PARTS))


if __name__ == "__main__":
    main()
