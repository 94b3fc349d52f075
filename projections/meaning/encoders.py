"""Running the models. Each call blocks for milliseconds, so it belongs on a thread."""

import math
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import simsimd
from numpy.typing import NDArray

from projections.meaning.files import ModelFiles

if TYPE_CHECKING:
    from tokenizers import Encoding

TOKENS_MAX = 256
_UNKNOWN = ("[UNK]", "<unk>")

Vector = NDArray[np.int8]

# Models differ widely in how alike they find unrelated texts, so each is measured on these when it is loaded.
_UNRELATED = (
    "The river freezes in January",
    "Invoices are paid within thirty days",
    "Which port does the proxy listen on?",
    "Her brother plays the cello",
    "Simmer the lentils until soft",
    "The meeting room has eight chairs",
    "How do volcanoes form?",
    "Passwords expire after a year",
    "A red bicycle leans on the fence",
    "Who won the match last night?",
    "Variables are named in snake case",
    "The museum is closed on Mondays",
    "Take two tablets with water",
    "Why is the build so slow?",
    "Owls hunt mostly by sound",
    "The treaty was signed in secret",
)


class _Encoder:
    def __init__(self, files: ModelFiles, *, threads: int, arena: bool) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Threads that spin between calls would take from the server and from Postgres.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # The arena saves a tenth of the time, and never shrinks.
        options.enable_cpu_mem_arena, options.enable_mem_pattern = arena, False
        options.log_severity_level = 4
        self.files = files
        # On a processor, that fused step takes twice as long as the two that it replaces.
        self._session = onnxruntime.InferenceSession(
            files.onnx, options, providers=["CPUExecutionProvider"], disabled_optimizers={"SkipLayerNormFusion"}
        )
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._outputs = [self._session.get_outputs()[0].name]
        self._tokenizer = Tokenizer.from_file(str(files.tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(TOKENS_MAX)

    def _run(self, tokens: "Encoding") -> NDArray[Any]:
        # One text at a time. An int8 model scales its activations over the whole batch, so in a batch a memory's
        # vector would depend on its neighbours in the log, and those may be someone else's private memories.
        given = {"input_ids": tokens.ids, "token_type_ids": tokens.type_ids, "attention_mask": tokens.attention_mask}
        output: NDArray[Any] = self._session.run(
            self._outputs, {name: np.array([given[name]]) for name in self._inputs}
        )[0]
        return np.asarray(output[0])


class Embedder(_Encoder):
    def __init__(self, files: ModelFiles) -> None:
        # On a short text, a second thread adds half to the work and saves next to no time.
        super().__init__(files, threads=1, arena=True)
        vectors = np.stack([self.embed(self._tokenizer.encode(text)) for text in _UNRELATED])
        pairs = np.concatenate([cosines(vector, vectors[index + 1 :]) for index, vector in enumerate(vectors[:-1])])
        self.dimensions: int = vectors.shape[1]
        self._chance, self._spread = float(pairs.mean()), float(pairs.std())

    def embed(self, tokens: "Encoding") -> Vector:
        states = self._run(tokens)
        pooled = states[0] if self.files.pools_first_token else states.sum(axis=0)
        vector: Vector = (
            np.rint(pooled * (_length(len(pooled)) / np.linalg.norm(pooled))).clip(-127, 127).astype(np.int8)
        )
        return vector

    def vector_of(self, content: str) -> bytes:
        """As it is stored. For a memory that the model cannot read it is all zeros, which is close to nothing."""
        return self.embed(tokens).tobytes() if (tokens := self.read(content)) else bytes(self.dimensions)

    def read(self, text: str) -> "Encoding | None":
        """None if it is mostly outside the model's vocabulary, as emoji are. All such texts look alike to a model."""
        tokens = self._tokenizer.encode(text)
        unknown = sum(map(tokens.tokens.count, _UNKNOWN))
        return tokens if 3 * unknown < len(tokens) - self._tokenizer.num_special_tokens_to_add(False) else None

    def closeness(self, query: Vector, vectors: Vector) -> NDArray[np.float64]:
        """In standard deviations above what this model gives unrelated texts."""
        return (cosines(query, vectors) - self._chance) / self._spread


class Reranker(_Encoder):
    def __init__(self, files: ModelFiles) -> None:
        super().__init__(files, threads=min(2, os.cpu_count() or 1), arena=False)
        self.scores(_UNRELATED[0], _UNRELATED[:1])

    def scores(self, query: str, texts: Sequence[str]) -> list[float]:
        return [self._run(self._tokenizer.encode(query, text)).item() for text in texts]


def _length(dimensions: int) -> float:
    """Every vector is this long, so that a dot product gives a cosine. A byte then spans five times a typical part."""
    return 127 * math.sqrt(dimensions) / 5


def cosines(query: Vector, vectors: Vector) -> NDArray[np.float64]:
    dots = np.asarray(simsimd.cdist(query[np.newaxis], vectors, "dot", dtype="int8"), np.float64).ravel()
    return dots / _length(len(query)) ** 2
