"""Checks the machine code of the hot kernels in a built library, which needs no GPU.

None may keep values on the stack, which is where ptxas spills registers, and those meant for the
tensor cores must hold the instructions that make them so.
"""

import argparse
import re
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass

FAMILIES = ("attention", "conv", "gelu")
ON_TENSOR_CORES = re.compile(r"attention_(short|tiled)_|conv_gemm<.*TensorCore")
TENSOR_CORE_INSTRUCTIONS = ("HMMA", "LDSM", "LDGSTS")  # mma, load_matrices and copy_async
FIRST_WITH_TENSOR_CORES = 80


@dataclass
class Kernel:
    name: str  # with its template arguments
    registers: int
    stack_bytes: int
    code: str

    def faults(self, architecture: int) -> list[str]:
        found = [f"keeps {self.stack_bytes} bytes on the stack"] if self.stack_bytes else []
        if architecture >= FIRST_WITH_TENSOR_CORES and ON_TENSOR_CORES.match(self.name):
            found += [
                f"has no {word}" for word in TENSOR_CORE_INSTRUCTIONS if word not in self.code
            ]
        return found


def output_of(*command: str) -> str:
    # cuobjdump warns of each named kernel that one of the archive's objects lacks.
    return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)


def short_names(symbols: list[str]) -> list[str]:
    text = output_of("c++filt", "--no-params", *symbols)
    return re.sub(r"(\w+|\(anonymous namespace\))::", "", text).splitlines()


def hot_kernels(library: str, architecture: int) -> list[Kernel]:
    dump = ("cuobjdump", f"--gpu-architecture=sm_{architecture}", library)
    usage = re.findall(r"Function (\S+):\s+REG:(\d+) STACK:(\d+)", output_of(*dump, "-res-usage"))
    if not usage:
        return []
    names = dict(zip(usage, short_names([symbol for symbol, _, _ in usage]), strict=True))
    # Disassembling is slow, so leave out the kernels whose code is not in question.
    wanted = ",".join(
        symbol for (symbol, _, _), name in names.items() if ON_TENSOR_CORES.match(name)
    )
    listing = output_of(*dump, "-sass", "--function", wanted)
    code = dict(re.findall(r"Function : (\S+)(.*?)(?=Function :|\Z)", listing, re.DOTALL))
    return [
        Kernel(name, int(registers), int(stack), code.get(symbol, ""))
        for (symbol, registers, stack), name in names.items()
        if name.startswith(FAMILIES)
    ]


def check(library: str, architecture: int) -> list[str]:
    kernels = hot_kernels(library, architecture)
    templates = defaultdict(list)
    for kernel in kernels:
        templates[kernel.name.partition("<")[0]].append(kernel)
    for name, forms in sorted(templates.items()):
        registers = max(form.registers for form in forms)
        with_mma = sum("HMMA" in form.code for form in forms)
        print(f"| sm_{architecture} | `{name}` | {len(forms)} | {with_mma} | {registers} |")

    faults = [f"{k.name} {fault}" for k in kernels for fault in k.faults(architecture)]
    # A kernel that is renamed must not slip out of the check.
    for family in FAMILIES:
        members = [kernel for kernel in kernels if kernel.name.startswith(family)]
        if not any(family == "gelu" or ON_TENSOR_CORES.match(kernel.name) for kernel in members):
            faults.append(f"the {family} kernels are missing")
    return [f"sm_{architecture}: {fault}" for fault in faults]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library")
    parser.add_argument("architectures", nargs="*", type=int, help="such as 90; by default, all")
    arguments = parser.parse_args()
    built = re.findall(r"\.sm_(\d+)", output_of("cuobjdump", "--list-elf", arguments.library))
    architectures = arguments.architectures or sorted({int(number) for number in built})
    if not architectures:
        sys.exit(f"{arguments.library} holds no machine code")

    print("| Target | Kernel | Forms | On tensor cores | Most registers |\n|---|---|--:|--:|--:|")
    faults = [fault for target in architectures for fault in check(arguments.library, target)]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
