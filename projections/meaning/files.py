"""A model's files, from a folder or from the Hugging Face hub."""

import hashlib
import json
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

_SAFETENSORS = "model.safetensors"
_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", _SAFETENSORS, "onnx/model.onnx", "model.onnx")
_POOLING = "1_Pooling/config.json"


class ModelError(Exception):
    """Why a model cannot be used, in words for the operator."""


class NotDownloaded(ModelError):
    pass


class ModelFiles(NamedTuple):
    """`fingerprint` is the same for the same weights and tokenizer, wherever they came from."""

    onnx: Path
    tokenizer: Path
    pools_first_token: bool
    fingerprint: str


def find(name: str, *, download: bool) -> ModelFiles:
    """Files that are on disk are used without asking the hub, so a model never changes by itself."""
    if Path(name).expanduser().is_dir():
        return _in_folder(Path(name).expanduser())
    if name.startswith(("/", ".", "~")):
        raise ModelError(f"there is no folder {name}")
    import huggingface_hub as hub

    if isinstance(tokenizer := hub.try_to_load_from_cache(name, "tokenizer.json", _cache()), str):
        folder = Path(tokenizer).parent
        if _weights(folder, _on_disk(folder)):
            return _in_folder(folder)
    if not download:
        raise NotDownloaded(f"{name} has not been downloaded yet")
    try:
        return _in_folder(_download(name))
    except ModelError:
        raise
    except Exception as error:
        raise NotDownloaded(f"{name} could not be downloaded ({type(error).__name__})") from None


def _cache() -> Path:
    """Not the hub's shared one, where another program's choice of files, or its update, would change the model."""
    return platformdirs.user_cache_path("daybook")


def _download(name: str) -> Path:
    import huggingface_hub as hub

    info = hub.model_info(name, timeout=30)
    published = {file.rfilename for file in info.siblings or ()}
    for small in {"config.json", _POOLING} & published:
        hub.hf_hub_download(name, small, cache_dir=_cache())
    folder = Path(hub.hf_hub_download(name, "tokenizer.json", cache_dir=_cache())).parent
    if weights := _weights(folder, published):
        hub.hf_hub_download(name, weights, cache_dir=_cache())
    return folder


def _on_disk(folder: Path) -> set[str]:
    return {name for name in _WEIGHTS if (folder / name).is_file()}


def _read_json(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _weights(folder: Path, present: set[str]) -> str | None:
    config = _read_json(folder / "config.json")
    kind = config.get("model_type"), config.get("hidden_act"), config.get("position_embedding_type", "absolute")
    usable = present if kind == ("bert", "gelu", "absolute") else present - {_SAFETENSORS}
    return next((name for name in _WEIGHTS if name in usable), None)


def _in_folder(folder: Path) -> ModelFiles:
    name, tokenizer = _weights(folder, _on_disk(folder)), folder / "tokenizer.json"
    if not (name and tokenizer.is_file()):
        raise ModelError(f"{folder} needs tokenizer.json, and model.onnx or a BERT's model.safetensors")
    first_token = bool(_read_json(folder / _POOLING).get("pooling_mode_cls_token"))
    digest = hashlib.sha256(bytes([first_token]))
    # An ONNX file may keep its weights beside it, under its own name with an ending.
    for path in (*sorted(folder.glob(f"{name}*")), tokenizer):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    fingerprint = digest.hexdigest()[:16]
    onnx = _converted(folder, fingerprint) if name == _SAFETENSORS else folder / name
    return ModelFiles(onnx, tokenizer, first_token, fingerprint)


def _converted(folder: Path, fingerprint: str) -> Path:
    target = _cache() / fingerprint / "model.onnx"
    if not target.exists():
        _cache().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_cache()) as scratch:
            (draft := Path(scratch, fingerprint)).mkdir()
            # In a process of its own, since converting takes several times the model's size in memory.
            command = [sys.executable, "-P", "-m", "projections.meaning.bert", str(folder), str(draft / target.name)]
            if subprocess.run(command, capture_output=True, check=False).returncode:
                raise ModelError(f"the weights in {folder} could not be converted to ONNX")
            # Another process may have finished first.
            with suppress(OSError):
                draft.rename(target.parent)
    return target
