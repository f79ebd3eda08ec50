"""Embeddings of texts and images, from a model or an endpoint. Each is computed once and kept on disk."""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import parse_qsl

import numpy as np
from attrs import field, frozen

from ..core.errors import SourceError
from ..core.extras import require
from ..core.media import Media, cache_folder
from ..core.pieces import pieces
from ..learning.inputs import Matrix
from .base import file_identity
from .llm.address import request_headers

MAX_TOKENS = 256
_ONNX_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_BATCH = 64


class Encoder(Protocol):
    @property
    def identity(self) -> str:
        """Differs between encoders whose vectors may differ."""

    def encode(self, inputs: Sequence[str]) -> Matrix: ...


def embed(encoder: Encoder, inputs: Sequence[str], contents: Sequence[str], advance: Callable[[int], None]) -> Matrix:
    """A vector for each input. `contents` identify the inputs in the cache, and `advance` is told how many are done."""
    prefix = blake2b(encoder.identity.encode(), digest_size=16).digest()
    keys = [blake2b(content.encode(), digest_size=16, key=prefix).digest() for content in contents]
    distinct, vectors = dict(zip(keys, inputs, strict=True)), dict[bytes, bytes]()
    folder = cache_folder("embeddings")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(folder / "vectors.sqlite", timeout=60)) as cache:
            cache.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
            for some in pieces(list(distinct), 900):
                query = f"SELECT key, vector FROM vectors WHERE key IN ({','.join('?' * len(some))})"
                vectors.update(cache.execute(query, some))
            missing = [key for key in distinct if key not in vectors]
            for number, some in enumerate(pieces(missing, _BATCH)):
                found = _unit(encoder.encode([distinct[key] for key in some])).astype("<f2")
                new = {key: vector.tobytes() for key, vector in zip(some, found, strict=True)}
                with cache:
                    cache.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", new.items())
                vectors |= new
                advance(len(keys) - len(missing) + number * _BATCH + len(some))
    except (sqlite3.Error, PermissionError) as error:
        raise SourceError(f"cannot keep embeddings in {folder}: {error}; set XDG_CACHE_HOME to move them") from error
    return np.frombuffer(b"".join(map(vectors.__getitem__, keys)), "<f2").reshape(len(keys), -1).astype(np.float32)


@frozen(slots=False)
class TextModel:
    """A sentence encoder from the Hugging Face hub or a folder. With ONNX weights it needs no torch."""

    name: str
    folder: Path

    @cached_property
    def identity(self) -> str:
        return model_identity(self.name, self.folder)

    def encode(self, inputs: Sequence[str]) -> Matrix:
        """One text at a time: a quantised model's vectors would otherwise depend on the rest of the batch."""
        return np.array([_pooled(self._run(text)) for text in inputs], np.float32)

    @cached_property
    def _run(self) -> Callable[[str], Any]:
        weights = next(filter(None, map(self._file, _ONNX_FILES)), None)
        vocabulary = self._file("tokenizer.json")
        if weights and vocabulary:
            return _onnx_encoder(weights, vocabulary)
        if not self._file("config.json"):
            raise SourceError(
                f"cannot get the embedding model {self.name!r}: it is no model's folder, and the Hugging Face hub is "
                "out of reach or lacks it. Name a folder that holds it, or set embedding to none to use words alone"
            )
        pipeline = _pipeline("feature-extraction", self.name, self.folder)
        return lambda text: pipeline(text, tokenize_kwargs={"truncation": True, "max_length": MAX_TOKENS})

    def _file(self, name: str) -> str | None:
        if (local := self.folder / self.name).is_dir():
            return str(local / name) if (local / name).is_file() else None
        hub = require("huggingface_hub", "learn")
        try:
            cached = hub.try_to_load_from_cache(self.name, name)
            return cached if isinstance(cached, str) else str(hub.hf_hub_download(self.name, name))
        except (OSError, ValueError):
            return None


@frozen(slots=False)
class ImageModel:
    """An image encoder that `transformers` can load. Its inputs are paths in the media folder."""

    name: str
    folder: Path
    media: Media

    @cached_property
    def identity(self) -> str:
        return model_identity(self.name, self.folder)

    def encode(self, inputs: Sequence[str]) -> Matrix:
        return np.array([_pooled(self._run(self.media.image(path))) for path in inputs], np.float32)

    @cached_property
    def _run(self) -> Any:
        return _pipeline("image-feature-extraction", self.name, self.folder)


@frozen(slots=False)
class Endpoint:
    """A server that speaks OpenAI's embeddings API."""

    model: str
    base_url: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    is_default: bool
    """Whether it is OpenAI's address, or the one that the environment gives for it."""

    @property
    def identity(self) -> str:
        return f"{self.base_url} {self.model}"

    def encode(self, inputs: Sequence[str]) -> Matrix:
        import openai

        texts = [text[: 8 * MAX_TOKENS] or " " for text in inputs]  # servers refuse an empty or a very long text
        headers = request_headers(self.headers, self.is_default)
        try:
            reply = self._client.embeddings.create(
                model=self.model, input=texts, encoding_format="float", extra_headers=headers
            )
            vectors = np.array([entry.embedding for entry in sorted(reply.data, key=lambda e: e.index)], np.float32)
        except openai.APIStatusError as error:
            cause = {401: "; check the API key", 404: "; check the model's name and base_url"}.get(error.status_code)
            raise SourceError(f"the embeddings endpoint answered {error.status_code}{cause or ''}") from None
        except openai.APIError:
            raise SourceError("cannot reach the embeddings endpoint; check base_url") from None
        except (AttributeError, TypeError, ValueError):
            raise SourceError("the embeddings endpoint sent no vectors; check base_url (most end in /v1)") from None
        if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
            raise SourceError("the embeddings endpoint did not send one vector of numbers for each text")
        return vectors

    @cached_property
    def _client(self) -> Any:
        import openai

        base, _, query = self.base_url.partition("?")
        return openai.OpenAI(
            base_url=base,
            api_key="none",
            default_query=dict(parse_qsl(query)),
            timeout=120,
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
        )


def model_identity(name: str, folder: Path) -> str:
    local = folder / name
    return f"{file_identity(local)} {file_identity(local / 'onnx')}" if local.is_dir() else name


def _onnx_encoder(weights: str, vocabulary: str) -> Callable[[str], Any]:
    tokenizers, runtime = require("tokenizers", "learn"), require("onnxruntime", "learn")
    options = runtime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        tokenizer = tokenizers.Tokenizer.from_file(vocabulary)
        session = runtime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # neither library's errors have a narrower base
        raise SourceError(f"cannot load the embedding model in {Path(vocabulary).parent}: {error}") from error
    if hasattr(tokenizer, "compile"):
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(MAX_TOKENS)
        tokenizer = tokenizer.compile()
    else:  # before tokenizers 1.0, which transformers does not yet allow
        tokenizer.no_padding()
        tokenizer.enable_truncation(MAX_TOKENS)
    wanted = [given.name for given in session.get_inputs()]

    def run(text: str) -> Any:
        ids = np.array([tokenizer.encode(text).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return session.run(None, {name: given[name] for name in wanted})[0]

    return run


def _pipeline(task: str, name: str, folder: Path) -> Any:
    transformers = require("transformers", "transformers")
    try:
        return transformers.pipeline(task, str(folder / name) if (folder / name).is_dir() else name)
    except (OSError, ValueError) as error:
        raise SourceError(f"cannot load the embedding model {name!r}: {error}") from error


def _pooled(output: Any) -> Matrix:
    """One input's vector: the mean over its tokens or patches, or over a convolutional network's grid."""
    states = np.asarray(output, np.float32)[0]
    return np.asarray(states.mean(axis=(1, 2)) if states.ndim == 3 else np.atleast_2d(states).mean(axis=0))


def _unit(vectors: Matrix) -> Matrix:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12))
