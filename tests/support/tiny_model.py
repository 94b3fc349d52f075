"""Real ONNX models with random weights, small enough to make in a test. They know spelling, and no meaning."""

import json
import string

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from projections.meaning import bert

WIDTH = 32


def make(folder, seed=0, classifier=False):
    characters = string.ascii_lowercase + string.digits + string.punctuation
    tokens = ["[UNK]", "[CLS]", "[SEP]", *characters, *(f"##{each}" for each in characters)]
    tokenizer = Tokenizer(models.WordPiece({token: id for id, token in enumerate(tokens)}, unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))

    dice, layer = np.random.default_rng(seed), "encoder.layer.0"
    weights = {
        "embeddings.word_embeddings.weight": dice.normal(0, 1, (len(tokens), WIDTH)),
        "embeddings.position_embeddings.weight": dice.normal(0, 0.1, (512, WIDTH)),
        "embeddings.token_type_embeddings.weight": dice.normal(0, 0.1, (2, WIDTH)),
    }
    dense = ["attention.self.query", "attention.self.key", "attention.self.value"]
    dense += ["attention.output.dense", "intermediate.dense", "output.dense"]
    sizes = {f"{layer}.{name}": WIDTH for name in dense} | (
        {"pooler.dense": WIDTH, "classifier": 1} if classifier else {}
    )
    for name, size in sizes.items():
        weights |= {f"{name}.weight": dice.normal(0, 0.1, (size, WIDTH)), f"{name}.bias": np.zeros(size)}
    for name in ("embeddings", f"{layer}.attention.output", f"{layer}.output"):
        weights |= {f"{name}.LayerNorm.weight": np.ones(WIDTH), f"{name}.LayerNorm.bias": np.zeros(WIDTH)}

    folder.mkdir()
    tokenizer.save(str(folder / "tokenizer.json"))
    save_file({name: value.astype(np.float32) for name, value in weights.items()}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"num_hidden_layers": 1, "num_attention_heads": 2}))
    bert.convert(folder, folder / "model.onnx")
    return str(folder)
