"""Real sets that are large enough to time. Each gives training rows, labels, and held-out rows."""

import ast
import gzip
import importlib
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

FASHION = Path("/usr/share/datasets/fashion-mnist")
ENCODER = "Xenova/all-MiniLM-L6-v2"
CACHE = Path(__file__).parents[2] / "build" / "bench" / "sentences.npz"


def fashion_part(part):
    """Zalando's Fashion-MNIST: "train" or "t10k", as bytes."""
    if not FASHION.exists():
        pytest.skip("needs Debian's dataset-fashion-mnist")
    images, labels = (
        np.frombuffer(gzip.decompress((FASHION / f"{part}-{name}.gz").read_bytes()), np.uint8)
        for name in ("images-idx3-ubyte", "labels-idx1-ubyte")
    )
    return images[16:].reshape(-1, 784), labels[8:].astype(np.int64)


@cache
def fashion():
    return *fashion_part("train"), fashion_part("t10k")[0]


def documented_modules():
    """For each module of some installed libraries, the sentences of its docstrings."""
    seen = set()
    for library in ("numpy", "scipy", "sklearn", "pandas", "matplotlib"):
        for path in sorted(Path(importlib.import_module(library).__file__).parent.rglob("*.py")):
            nodes = () if "tests" in path.parts else ast.walk(ast.parse(path.read_bytes()))
            documented = (
                node for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)
            )
            text = " ".join(" ".join(filter(None, map(ast.get_docstring, documented))).split())
            found = set(re.findall(r"[A-Z][a-z ,']{30,160}\.", text)) - seen
            seen |= found
            if len(found) >= 15:
                yield sorted(found)


def embedded(sentences):
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    try:
        files = [hf_hub_download(ENCODER, name) for name in ("tokenizer.json", "onnx/model.onnx")]
    except OSError:
        pytest.skip(f"needs to download {ENCODER}")
    tokenizer, session = Tokenizer.from_file(files[0]).compile(), InferenceSession(files[1])
    for start in range(0, len(sentences), 64):
        ids = np.array([each.ids for each in tokenizer.encode_batch(sentences[start : start + 64])])
        ids = ids[:, ids.any(axis=0)]  # it pads with zeros
        mask = (ids > 0).astype(np.int64)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        sums = (session.run(None, inputs)[0] * mask[..., None]).sum(axis=1)
        yield sums / np.linalg.norm(sums, axis=1, keepdims=True)


@cache
def sentences():
    """MiniLM embeddings of those sentences, labelled by their module."""
    if not CACHE.exists():
        modules = list(documented_modules())
        X = np.concatenate(list(embedded([each for module in modules for each in module])))
        np.savez(CACHE, X=X, y=np.arange(len(modules)).repeat(list(map(len, modules))))
    with np.load(CACHE) as stored:
        X, y = stored["X"].astype(np.float32), stored["y"]
    X = X[:, X.std(axis=0) > 1e-6]  # the peers cannot square its three tiny columns in float32
    training = np.random.default_rng(0).permutation(np.flatnonzero(np.arange(len(y)) % 3))
    return np.ascontiguousarray(X[training]), y[training], X[::3].copy()
