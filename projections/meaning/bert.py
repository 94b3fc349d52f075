"""BERT weights in safetensors as an int8 ONNX model, for the many models that are published without one."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic
from safetensors.numpy import load_file

_FUSED = ("Attention", "Gelu", "EmbedLayerNormalization")


def convert(folder: Path, target: Path) -> None:
    """The model takes one unpadded sequence. It gives a score if it has a classifier, and each token's state if not."""
    config = json.loads((folder / "config.json").read_bytes())
    weights = {name.removeprefix("bert."): value for name, value in load_file(folder / "model.safetensors").items()}
    nodes: list[onnx.NodeProto] = []
    constants: list[onnx.TensorProto] = []

    def node(operator: str, *inputs: str | NDArray[Any], outputs: int = 1, **attributes: Any) -> str:
        names = [
            each if isinstance(each, str) else f"constant{len(nodes)}.{index}" for index, each in enumerate(inputs)
        ]
        for name, value in zip(names, inputs, strict=True):
            if not isinstance(value, str):
                constants.append(numpy_helper.from_array(value.astype(np.float32) if value.ndim else value, name))
        made = [f"value{len(nodes)}.{index}" for index in range(outputs)]
        domain = "com.microsoft" if operator in _FUSED else ""
        nodes.append(helper.make_node(operator, names, made, f"node{len(nodes)}", domain=domain, **attributes))
        return made[0]

    def dense(value: str, name: str) -> str:
        return node("Add", node("MatMul", value, weights[f"{name}.weight"].T), weights[f"{name}.bias"])

    def norm(name: str) -> tuple[NDArray[Any], NDArray[Any]]:
        return weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"]

    def residual(value: str, before: str, name: str) -> str:
        added = node("Add", dense(value, f"{name}.dense"), before)
        return node("LayerNormalization", added, *norm(name), epsilon=epsilon)

    epsilon = config.get("layer_norm_eps", 1e-12)
    ids = [node("Cast", name, to=TensorProto.INT32) for name in ("input_ids", "token_type_ids")]
    tables = [weights[f"embeddings.{name}_embeddings.weight"] for name in ("word", "position", "token_type")]
    state = node("EmbedLayerNormalization", *ids, *tables, *norm("embeddings"), outputs=2, epsilon=epsilon)
    for layer in (f"encoder.layer.{number}" for number in range(config["num_hidden_layers"])):
        parts = [f"{layer}.attention.self.{part}" for part in ("query", "key", "value")]
        joined = [np.concatenate([weights[f"{part}.{kind}"] for part in parts]).T for kind in ("weight", "bias")]
        attended = node("Attention", state, *joined, num_heads=config["num_attention_heads"])
        state = residual(attended, state, f"{layer}.attention.output")
        state = residual(node("Gelu", dense(state, f"{layer}.intermediate.dense")), state, f"{layer}.output")
    if "classifier.weight" in weights:
        first = node("Gather", state, np.array(0), axis=1)
        state = dense(node("Tanh", dense(first, "pooler.dense")), "classifier")

    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, [1, "n"]) for name in ("input_ids", "token_type_ids")
    ]
    graph = helper.make_graph(
        nodes, "bert", inputs, [helper.make_tensor_value_info(state, TensorProto.FLOAT, None)], constants
    )
    model = helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)], ir_version=8
    )
    # Seven bits a weight, since eight can overflow on processors without VNNI.
    quantize_dynamic(
        model,
        target,
        op_types_to_quantize=["MatMul", "Attention"],
        per_channel=True,
        reduce_range=True,
        weight_type=QuantType.QInt8,
        # Weights in a file of their own are mapped and not copied, and few rows of the word table are ever read.
        use_external_data_format=True,
        extra_options={"DefaultTensorType": TensorProto.FLOAT},
    )


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
