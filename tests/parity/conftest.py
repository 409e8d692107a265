import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

Tensors = dict[str, torch.Tensor]


@pytest.fixture
def probe(tmp_path: Path) -> Callable[..., Tensors]:
    """Runs a probe, on the device that TINY_ORTHO_DEVICE names."""
    torch.manual_seed(0)

    def run(command: str, name: str, tensors: Tensors, program: str = "parity-probe") -> Tensors:
        given, results = tmp_path / "in.safetensors", tmp_path / "out.safetensors"
        save_file({key: x.detach().contiguous() for key, x in tensors.items()}, given)
        path = Path(os.environ["TINY_ORTHO_BIN"]) / program
        subprocess.run([path, command, name, given, results], check=True)
        given.unlink()
        return load_file(results)

    return run
