"""A local model spread over a Ray cluster, loaded once by each worker."""

import asyncio
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import ceil
from typing import Any, TypeAlias

from attrs import evolve

from ..core.chat import CallFailedError
from ..core.definition import FieldKind, Schema, Tier, media_fields
from ..core.errors import InputError, LabelproofError
from ..core.extras import require
from ..core.pieces import pieces
from ..core.records import Item
from ..core.source import Outcomes, Pace, Source, Task

RayOptions: TypeAlias = bool | int | Mapping[str, Any]
"""True for a worker on each CPU, a number of workers, or `workers` and Ray's options for each, such as `num_gpus`."""

FEWEST_ITEMS = 16
"""Sent to a worker at once, since a message costs about a millisecond."""
RETRIES = 3


class Worker:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._memory: dict[str, dict[str, Any]] = {}

    def predict(self, rows: Sequence[tuple[str, dict[str, Any]]], task: Task) -> Outcomes | LabelproofError:
        """Our errors are returned, so that they reach the user as they would without Ray."""
        items = [Item(*row) for row in rows]
        size = self._source.pace.batch_size
        task = evolve(task, memory=self._memory.setdefault(task.schema.name, {}))
        try:
            parts: list[Any] = [self._source.predict(some, task) for some in pieces(items, size)]
        except LabelproofError as error:
            return error
        return Outcomes.join(parts)


class RaySource:
    """A source whose batches go to whichever worker is idle. Ray restarts a dead worker and repeats its batch."""

    def __init__(self, source: Source, workers: Sequence[Any]) -> None:
        self.name = source.name
        self._source = source
        own_size = source.pace.batch_size
        size = own_size * ceil(FEWEST_ITEMS / own_size)
        self.pace = Pace(size, len(workers), waits=True, usd_per_item=source.pace.usd_per_item)
        self._idle = list(workers)

    def tier(self, schema: Schema, fields: Mapping[str, FieldKind]) -> Tier | None:
        return self._source.tier(schema, fields)

    async def predict(self, items: Sequence[Item], task: Task) -> Outcomes:
        from ray.exceptions import RayError

        paths = [item[name] for item in items for name in media_fields(task.fields)]
        media = await asyncio.to_thread(task.media.carrying, paths) if paths else task.media
        rows = [(item.id, dict(item)) for item in items]
        worker = self._idle.pop()
        try:
            result = await worker.predict.remote(rows, evolve(task, media=media, chat=None, memory={}))
        except RayError as error:
            return Outcomes.of([CallFailedError(f"a Ray worker failed: {error}")] * len(items))
        finally:
            self._idle.append(worker)
        if isinstance(result, Outcomes):
            return result
        raise result


@contextmanager
def connected() -> Iterator[Any]:
    """Ray as the user started it, or the cluster at RAY_ADDRESS.

    No cluster is started here: by default one listens on every interface and probes cloud metadata addresses.
    """
    ray = require("ray", "ray")
    if ray.is_initialized():
        yield ray
    elif os.environ.get("RAY_ADDRESS", "local") == "local":
        raise InputError("ray: there is no cluster; call ray.init() first, or set RAY_ADDRESS")
    else:
        with ray.init(logging_level="warning"):
            yield ray


@contextmanager
def spread(ray: Any, source: Source, given: RayOptions) -> Iterator[RaySource]:
    options = {"num_cpus": 1} | (dict(given) if isinstance(given, Mapping) else {})
    resources = ray.cluster_resources()
    needs = {"CPU": options["num_cpus"], "GPU": options.get("num_gpus")}
    room = min((int(resources.get(kind, 0) / need) for kind, need in needs.items() if need), default=1)
    count = options.pop("workers", room if given is True or isinstance(given, Mapping) else given)
    if type(count) is not int or not 1 <= count <= room:
        raise InputError(f"ray: the number of workers must be from 1 to the {room} that the cluster has room for")
    actor = ray.remote(max_restarts=-1, max_task_retries=RETRIES, **options)(Worker)
    stored = ray.put(source)
    workers = [actor.remote(stored) for _ in range(count)]
    try:
        yield RaySource(source, workers)
    finally:
        for worker in workers:
            ray.kill(worker)
