"""A language or vision model as a source."""

import asyncio
from collections.abc import Mapping, Sequence
from copy import copy
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, get_args

from attrs import evolve, field, frozen

from ...core.chat import CallFailedError, Prices, Server
from ...core.definition import FieldKind, Schema, Tier, media_fields
from ...core.errors import DefinitionError, InputError
from ...core.media import BadImageError
from ...core.records import Item
from ...core.source import Outcomes, Pace, Prediction, Task, abstain
from ...tables import to_text
from ..base import Named, load, names
from ..votes import agreement
from . import address
from .examples import read_examples, read_joint_examples
from .forms import form_for
from .joint import REASONING, JointPrompt, JointReader
from .prompt import Message, Picture, Prompt, data_url
from .reading import Confidence, Reader
from .sender import PromptSender, all_of

_OURS = {"model", "messages", "logprobs", "top_logprobs", "max_tokens", "max_completion_tokens", "n", "stream"}


@frozen(eq=False, kw_only=True)
class LLM(Named):
    """A model behind OpenAI's chat API: OpenAI itself, vLLM, Ollama, llama.cpp or any compatible server."""

    kind: ClassVar[str] = "llm"

    model: str
    version: str = ""
    """Change it when something else stands behind the same name, such as new weights or a longer context."""
    base_url: str | None = field(default=None, repr=False)
    """By default OPENAI_BASE_URL, or else OpenAI's."""
    api_key: str | None = field(default=None, repr=False)
    api_key_env: str | None = None
    """The variable that holds the key. OPENAI_API_KEY is read by default, but never sent to another `base_url`."""
    headers: dict[str, str] = field(factory=dict, repr=False)
    """Sent with every request. `${NAME}` in a value is read from the environment."""
    client: Any = field(default=None, repr=False)
    """Your own `openai` client, plain or async, or its name, as in `clients.py:azure`. It has the address and key."""
    folder: Path = field(default=Path(), converter=Path, repr=False)
    """Where a client given by name is looked for."""

    prompt: str | None = None
    """A template, with `{text}` for the field `text`, and `{labels}` or `{instructions}` for the schema."""
    system: str | None = None
    examples: tuple[Any, ...] = field(default=(), converter=tuple[Any, ...], repr=False)
    """From `study.examples()`, or `(text, label)` pairs, or dicts of the fields and a `label`."""
    fields: tuple[str, ...] = field(default=(), converter=names)
    """Which of the study's fields it sees. By default all."""
    codes: bool = False
    """Have it answer with a letter or number in place of the label. Small models do far worse with these."""
    reason: bool = False
    """Have it reason before it answers."""
    one_call: bool = False
    """Have it answer all of an item's schemas in one call, as a JSON object."""
    image_side: int = 1536
    """Larger images are scaled down to this many pixels."""

    confidence: Confidence = "logprob"
    samples: int = 5
    """How many answers `k_sample` draws."""
    top_logprobs: int = 20
    min_mass: float = 0.25
    """With less probability than this on all the labels together, it abstains."""
    temperature: float | None = None
    """By default 0, or 1 for `k_sample`."""
    max_tokens: int | None = None
    """By default enough for the answer, and more once a model is seen to think or talk first."""
    options: dict[str, Any] = field(factory=dict)
    """More keys for the request, such as `reasoning_effort`."""

    concurrency: int = 8
    timeout: float = 300.0
    retries: int = 4
    usd_per_million_input: float | None = None
    usd_per_million_output: float | None = None
    usd_per_million_cached_input: float | None = None
    """For the input tokens that the server says it had cached. By default half the input price."""
    batch: bool = False
    """Use the server's batch API, at half these prices, for all but the items that people are asked about."""

    _study_schemas: tuple[Schema, ...] = field(default=(), init=False, repr=False)

    def __attrs_post_init__(self) -> None:
        methods = get_args(Confidence)
        self._insist(self.confidence in methods, f"confidence is one of {', '.join(methods)}, not {self.confidence!r}")
        self._at_least(1, "concurrency", "top_logprobs", "max_tokens", "image_side")
        self._at_least(0, "retries", "temperature")
        self._at_least(0, "usd_per_million_input", "usd_per_million_output", "usd_per_million_cached_input")
        self._at_least(2, "samples")
        self._insist(self.timeout > 0, "timeout must be above 0")
        self._insist(0 <= self.min_mass <= 1, "min_mass must be from 0 to 1")
        self._insist(self.temperature != 0 or self.confidence != "k_sample", "k_sample needs a temperature above 0")
        reserved = sorted(_OURS & self.options.keys())
        self._insist(not reserved, f"options cannot set {', '.join(reserved)}")
        prices = self.usd_per_million_input, self.usd_per_million_output
        self._insist(prices.count(None) != 1, "give both usd_per_million_input and usd_per_million_output")
        problem = address.header_problem(self.headers) or (self.base_url and address.url_problem(self.base_url))
        self._insist(not problem, str(problem))
        addressed = self.base_url or self.api_key or self.api_key_env
        self._insist(self.client is None or not addressed, "a client has its own address and key; give only the client")

    @property
    def pace(self) -> Pace:
        return Pace(concurrency=self.concurrency, waits=True, chats=True)

    @property
    def prices(self) -> Prices | None:
        if self.usd_per_million_input is None or self.usd_per_million_output is None:
            return None
        cached = self.usd_per_million_cached_input
        cached = self.usd_per_million_input / 2 if cached is None else cached
        return Prices(self.usd_per_million_input, self.usd_per_million_output, cached)

    def server(self) -> Server:
        """Its server, with the credentials that the environment holds now."""
        if self.client is None:
            url, headers, is_default = address.resolve(
                self.name, self.base_url, self.api_key, self.api_key_env, self.headers
            )
        else:
            url = address.without_login(str(self._client.base_url).rstrip("/"))
            headers = address.filled_in(self.name, self.headers)
            is_default = False
        return Server(
            source=self.name,
            base_url=url,
            version=self.version,
            headers=tuple(headers.items()),
            is_default=is_default,
            client=None if self.client is None else self._client,
            concurrency=self.concurrency,
            timeout=self.timeout,
            retries=self.retries,
            prices=self.prices,
            batch=self.batch,
        )

    def for_schemas(self, schemas: tuple[Schema, ...]) -> "LLM":
        """A copy that knows the study's schemas, which with `one_call` are all in its prompt."""
        if not self.one_call:
            return self
        bound = copy(self)
        object.__setattr__(bound, "_study_schemas", schemas)
        return bound

    def shared_schemas(self, fields: Mapping[str, FieldKind]) -> list[Schema]:
        """The schemas that it answers in one call."""
        shown = self._shown(fields)
        return [s for s in self._study_schemas if self._answers(s, bool(form_for(s, shown))) and self._can_share(s)]

    def tier(self, schema: Schema, fields: Mapping[str, FieldKind]) -> Tier | None:
        if not self._answers(schema, form_for(schema, fields) is not None):
            return None
        prompts = self._prompts(schema, fields)
        unknown = prompts[0].unknown_placeholders()
        self._insist(not unknown, f"the prompt has {{{''.join(unknown[:1])}}}, but its fields are: {', '.join(fields)}")
        blank = {name: name for name in fields}
        return self._tier(
            schema,
            [prompt.messages(blank, str) for prompt in prompts],
            self._settings(prompts[0]),
            [self.version, self.confidence, self._draws, self.min_mass, self.max_tokens, self.image_side],
            examples=tuple(to_text(part) for example, _ in prompts[0].examples for part in example.values()),
            details=self._details,
        )

    def requests(self, items: Sequence[Item], task: Task) -> list[dict[str, Any]]:
        """What it would send for these items, with each image's path in place of its pixels."""
        prompts = self._prompts(task.schema, task.fields)
        settings = self._settings(prompts[0])
        asked = [self._messages(prompt, item, str) for item in items for prompt in prompts]
        return [settings | {"messages": messages} for messages in asked for _ in range(self._draws)]

    async def predict(self, items: Sequence[Item], task: Task) -> Outcomes:
        if self.name not in task.memory:
            prompts = self._prompts(task.schema, task.fields)
            settings = self._settings(prompts[0])
            sender = PromptSender(self.server(), settings, may_grow=self.max_tokens is None, shared=self.one_call)
            task.memory[self.name] = prompts, sender
        return Outcomes.of(await all_of(self._predict(item, task, *task.memory[self.name]) for item in items))

    async def _predict(
        self, item: Item, task: Task, prompts: Sequence[Prompt], sender: PromptSender
    ) -> Prediction | Exception:
        async def ask(prompt: Prompt) -> Prediction:
            assert task.chat
            picture = partial(data_url, task.media, longest_side=self.image_side)
            write = partial(self._messages, prompt, item, picture)
            messages = await asyncio.to_thread(write) if "image" in prompt.fields.values() else write()
            kind = JointReader if isinstance(prompt, JointPrompt) else Reader
            reader = kind(prompt.form, self.confidence, self.reason, self.min_mass)
            votes = await all_of(sender.ask(task.chat, messages, reader, item, draw) for draw in range(self._draws))
            answer = agreement(votes, task.schema) if len(votes) > 1 else votes[0]
            return evolve(answer, usd=answer.usd / len(prompt.forms)) if isinstance(prompt, JointPrompt) else answer

        try:
            return self._combine(await all_of(map(ask, prompts)), task.schema)
        except BadImageError as error:
            return abstain(str(error))
        except DefinitionError:
            raise
        except (CallFailedError, InputError) as error:
            return error

    def _combine(self, answers: Sequence[Prediction], schema: Schema) -> Prediction:
        """One prediction from the answers to its prompts."""
        return answers[0]

    def _can_share(self, schema: Schema) -> bool:
        """Whether this schema can be asked in one call with others."""
        return True

    def _shown(self, fields: Mapping[str, FieldKind]) -> dict[str, FieldKind]:
        self._among(self.fields, fields)
        shown = {name: fields[name] for name in self.fields or fields}
        for name in media_fields(shown):
            self._insist(shown[name] == "image", f"it takes no {shown[name]}; leave {name!r} out of its `fields`")
        return shown

    def _prompts(self, schema: Schema, fields: Mapping[str, FieldKind]) -> list[Prompt]:
        shown = self._shown(fields)
        form = form_for(schema, shown, self.codes)
        self._insist(form, f"schema {schema.name!r} is about a field that is not in its `fields`")
        assert form
        common: dict[str, Any] = {
            "fields": shown,
            "titles": {name: name.replace("_", " ").capitalize() for name in shown},
            "template": self.prompt,
            "system": self.system,
            "reasons": self.reason,
            "states_confidence": self.confidence == "verbalized",
        }
        shared = self.shared_schemas(fields)
        forms = {other.name: each for other in shared if (each := form_for(other, shown))}
        if schema.name not in forms:
            return [Prompt(form=form, examples=read_examples(self.name, self.examples, schema, shown), **common)]
        self._insist(not (self.reason and REASONING in forms), f"with reason, no schema may be named {REASONING!r}")
        examples = read_joint_examples(self.name, self.examples, shared, shown)
        return [JointPrompt(form=forms[schema.name], forms=list(forms.values()), examples=examples, **common)]

    def _messages(self, prompt: Prompt, item: Item, picture: Picture) -> list[Message]:
        if not prompt.fields.keys() & item.keys():
            raise DefinitionError(
                f"source {self.name!r}: item {item.id!r} has no {' or '.join(map(repr, prompt.fields))}; "
                "name the columns that models see in the study's `fields`"
            )
        return prompt.messages(item, picture)

    @property
    def _details(self) -> dict[str, str]:
        stated = {"version": self.version} if self.version else {}
        return {"model": self.model, "confidence": self.confidence} | stated

    @property
    def _draws(self) -> int:
        """Each sample is a call of its own, since servers ignore, cap or reject `n`."""
        return self.samples if self.confidence == "k_sample" else 1

    @cached_property
    def _client(self) -> Any:
        client = load(self.client, self.folder) if isinstance(self.client, str) else self.client
        self._insist(hasattr(client, "with_options"), "client must be an openai client, such as AzureOpenAI(...)")
        return client

    def _settings(self, prompt: Prompt) -> dict[str, Any]:
        enough = prompt.max_tokens + 1024 * self.reason + 16 * (self.confidence == "verbalized")
        temperature = float(self.confidence == "k_sample") if self.temperature is None else float(self.temperature)
        logprobs = {"logprobs": True, "top_logprobs": self.top_logprobs} if self.confidence == "logprob" else {}
        ours = {"model": self.model, "max_tokens": self.max_tokens or enough, "temperature": temperature}
        json_format = {"response_format": prompt.response_format} if prompt.response_format else {}
        return ours | logprobs | json_format | self.options
