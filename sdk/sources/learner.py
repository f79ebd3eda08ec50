"""A source that is trained during the study."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from attrs import field, frozen

from ..core.definition import MEDIA_KINDS, FieldKind, Schema, Tier
from ..core.errors import SourceError
from ..core.extras import require
from ..core.learning import LEARNER
from ..core.media import Media
from ..core.records import Item
from ..core.source import Outcomes, Pace, Task
from ..schemas import Choice, MultiChoice, plain
from .base import Named, file_identity, names
from .llm import address

if TYPE_CHECKING:
    from .reading import FeatureReader, FieldLayout

TEXT_MODEL = "Xenova/all-MiniLM-L6-v2"
IMAGE_MODEL = "facebook/dinov2-small"


def _name_or_none(name: str | Path | None) -> str | None:
    return None if name is None else str(name)


@frozen(eq=False)
class Embedded(Named):
    """A source whose model may read embeddings."""

    base_url: str | None = field(default=None, kw_only=True, repr=False)
    """A server that speaks OpenAI's embeddings API. The embedding is then the name of its model."""
    api_key: str | None = field(default=None, kw_only=True, repr=False)
    api_key_env: str | None = field(default=None, kw_only=True)
    folder: Path = field(default=Path(), converter=Path, kw_only=True)
    """Where a model's folder is looked for."""

    def __attrs_post_init__(self) -> None:
        problem = None if self.base_url is None else address.url_problem(self.base_url)
        self._insist(not problem, problem or "")

    def _reader(
        self, layout: "FieldLayout", media: Media, text_model: str | None, image_model: str | None
    ) -> "FeatureReader":
        from .embedding import Encoder, Endpoint, ImageModel, TextModel
        from .reading import FeatureReader

        texts: Encoder | None = TextModel(text_model, self.folder) if text_model else None
        if text_model and self.base_url:
            url, headers, is_default = address.resolve(self.name, self.base_url, self.api_key, self.api_key_env, {})
            texts = Endpoint(text_model, url, headers, is_default)
        images = ImageModel(image_model, self.folder, media) if image_model else None
        return FeatureReader(layout=layout, media=media, text_encoder=texts, image_encoder=images)


@frozen(eq=False)
class Learner(Embedded):
    """Learns from people's labels and from the cascade's other sources, and is frozen before the test sample is drawn.

    It answers one of N, scales and several of N. It may stand alone, behind other sources or in front of them.
    """

    kind: ClassVar[str] = LEARNER
    pace: ClassVar[Pace] = Pace(batch_size=10_000)

    embedding: str | None = field(default="auto", kw_only=True, converter=_name_or_none)
    """A sentence encoder's Hugging Face name or folder; None or "none" for words alone.

    By default a small English one, unless a `data` field holds vectors."""
    image_embedding: str = field(default=IMAGE_MODEL, kw_only=True, converter=str)
    """An image encoder's Hugging Face name or folder."""
    fields: tuple[str, ...] = field(default=(), converter=names, kw_only=True)
    """Which of the study's fields it reads. By default all."""
    version: str = field(default="", kw_only=True)
    """Change it to have the learner learn again, from all the labels so far."""

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        named = self.embedding not in ("auto", "none", None)
        self._insist(named or not self.base_url, "with a base_url, set embedding to the name of the server's model")

    def tier(self, schema: Schema, fields: Mapping[str, FieldKind]) -> Tier | None:
        if not self._answers(schema, isinstance(plain(schema), Choice | MultiChoice)):
            return None
        self._among(self.fields, fields)
        read = self.read_fields(fields)
        self._insist(read, "it needs a text, trace, data or image field to learn from")
        models = {"embedding": self.embedding or "none"}
        if "image" in read.values():
            models["image embedding"] = self.image_embedding
        identities = [file_identity(self.folder / model) or model for model in models.values()]
        details = {what: self._shown(model) for what, model in models.items() if model not in ("auto", "none")}
        return self._tier(schema, identities, list(read.items()), self.version, details=details)

    def predict(self, items: Sequence[Item], task: Task) -> Outcomes:
        raise SourceError(
            f"source {self.name!r} is trained by its study, so it must stand directly in that study's cascade; "
            "to use it elsewhere, save it with `labelproof distill --learner`"
        )

    def read_fields(self, fields: Mapping[str, FieldKind]) -> dict[str, FieldKind]:
        """Sound and video are left out: their embeddings can be given in a `data` field."""
        chosen = {name: fields[name] for name in self.fields or fields}
        return {name: kind for name, kind in chosen.items() if kind == "image" or kind not in MEDIA_KINDS}

    def text_model(self, layout: "FieldLayout") -> str | None:
        if self.embedding in (None, "", "none") or not layout.prose:
            return None
        if self.embedding == "auto":
            return None if layout.has_vectors else TEXT_MODEL
        return self.embedding

    def reader(self, layout: "FieldLayout", media: Media) -> "FeatureReader":
        require("sklearn", "learn")
        return self._reader(layout, media, self.text_model(layout), self.image_embedding)

    def _shown(self, model: str) -> str:
        """A folder's name without its path, which is nobody else's business."""
        return Path(model).name if (self.folder / model).is_dir() else model
