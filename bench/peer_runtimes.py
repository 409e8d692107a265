"""The forward cases of tiny-ortho-bench in ONNX Runtime and OpenVINO, at their best settings."""

import contextlib
import io
import os
from functools import partial
from pathlib import Path

os.environ["CI"] = "true"  # the one switch that keeps OpenVINO from sending usage statistics

import nncf
import numpy as np
import onnx
import onnxruntime
import openvino
import openvino.opset13
import peer_models
import safetensors.torch
import timm
import torch
from peer_pytorch import Run, Ways

onnxruntime.disable_telemetry_events()


def _random(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)


def _in_onnx_runtime(model: bytes, inputs: list[np.ndarray]) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    feed = {slot.name: x for slot, x in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, feed)


def _in_openvino(model: openvino.Model, inputs: list[np.ndarray], precision: str) -> Run:
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "bf16" if precision == "bf16" else "f32",
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        "ENABLE_CPU_PINNING": False,  # it would pin the calling thread, and so our next process too
    }
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    return lambda: request.infer(inputs, share_inputs=True, share_outputs=True)


def _attention(sizes: list[int], precision: str) -> Ways:
    batch, heads, tokens, dim = sizes

    def fused_in_onnx_runtime() -> Run:
        shape = [batch, tokens, heads * dim]
        node = onnx.helper.make_node(
            "MultiHeadAttention", list("qkv"), ["y"], domain="com.microsoft", num_heads=heads
        )
        *inputs, output = (
            onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
            for name in "qkvy"
        )
        model = onnx.helper.make_model(
            onnx.helper.make_graph([node], "attention", inputs, [output]),
            ir_version=10,
            opset_imports=[onnx.helper.make_opsetid(*s) for s in [("", 18), ("com.microsoft", 1)]],
        )
        return _in_onnx_runtime(model.SerializeToString(), [_random(*shape) for _ in "qkv"])

    def fused_in_openvino() -> Run:
        qkv = [openvino.opset13.parameter(sizes, np.float32) for _ in "qkv"]
        model = openvino.Model([openvino.opset13.scaled_dot_product_attention(*qkv)], qkv)
        return _in_openvino(model, [_random(*sizes) for _ in "qkv"], precision)

    return {"ONNX Runtime": fused_in_onnx_runtime, "OpenVINO": fused_in_openvino}


def _model(name: str, sizes: list[int], precision: str) -> Ways:
    batch, size = sizes
    images = _random(batch, 3, size, size)
    network = peer_models.create(name, (size, size)).eval()
    with contextlib.redirect_stdout(io.StringIO()):
        exported = torch.onnx.export(network, (torch.from_numpy(images),))
    model = exported.model_proto.SerializeToString()

    def in_openvino() -> Run:
        read = openvino.Core().read_model(model)
        if precision == "int8":
            kind = nncf.ModelType.TRANSFORMER if "vit" in name or "swin" in name else None
            read = nncf.quantize(read, nncf.Dataset([images]), subset_size=1, model_type=kind)
        return _in_openvino(read, [images], precision)

    return {
        "ONNX Runtime": partial(_in_onnx_runtime, model, [images]),
        "OpenVINO": in_openvino,
    }


def resnet18_files(weights: Path, folder: Path) -> dict[str, tuple[Path, bool]]:
    """Each way to start ONNX Runtime on a two-class model: the file, and whether to optimise it."""
    network = timm.create_model("resnet18", num_classes=2).eval()
    network.load_state_dict(safetensors.torch.load_file(weights))
    plain = folder / "plain.onnx"
    with contextlib.redirect_stdout(io.StringIO()):
        names = {"input_names": ["images"], "output_names": ["logits"]}
        torch.onnx.export(network, (torch.zeros(1, 3, 224, 224),), plain, **names)
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(folder / "tuned.onnx")
    # Weights in a file of their own are mapped, and not parsed.
    options.add_session_config_entry(
        "session.optimized_model_external_initializers_file_name", "tuned.data"
    )
    onnxruntime.InferenceSession(plain, options, ["CPUExecutionProvider"])
    return {
        "as it comes": (plain, True),
        "not optimising": (plain, False),
        "optimised beforehand for this processor": (folder / "tuned.onnx", False),
    }


def ways_for(name: str) -> Ways:
    """None, for a case that needs gradients or that the runtimes are not compared on."""
    kind, *variant, precision, shape = name.split("/")
    sizes = [int(size) for size in shape.split("x")]
    ways: Ways = {}
    if kind == "attention" and variant == ["fwd"]:
        ways = _attention(sizes, precision)
    elif kind == "infer" and variant != ["mlp"]:
        ways = _model(variant[0], sizes, precision)
    if precision != "fp32":
        ways.pop("ONNX Runtime", None)  # it has no bf16 kernels for x86, and its int8 is not timed
    return ways
