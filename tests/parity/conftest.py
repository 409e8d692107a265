import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

Tensors = dict[str, torch.Tensor]


@pytest.fixture
def probe(tmp_path: Path) -> Callable[[str, str, Tensors], Tensors]:
    """Runs parity-probe, on the device that TINY_ORTHO_DEVICE names."""
    torch.manual_seed(0)

    def run(command: str, name: str, tensors: Tensors) -> Tensors:
        given, results = tmp_path / "in.safetensors", tmp_path / "out.safetensors"
        save_file({key: x.detach().contiguous() for key, x in tensors.items()}, given)
        program = Path(os.environ["TINY_ORTHO_BIN"]) / "parity-probe"
        subprocess.run([program, command, name, given, results], check=True)
        given.unlink()
        return load_file(results)

    return run
