"""Putting a few items to a user's function outside a run, and storing nothing."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, cast

from attrs import evolve

from ..core.cancellation import stop_if_cancelled
from ..core.chat import Chat
from ..core.records import Item
from ..core.source import Outcomes, Source, Task
from ..sources.replaced import Ask

if TYPE_CHECKING:
    from .cluster import RayOptions

ASYNC_SECONDS = 60.0
"""How long an async function may take for a batch. A worker of Ray's may take longer, to load its model."""
_IN_A_LOOP = cast(Chat, object())
"""A task with a chat tells a source that it may be awaited. No function uses the chat itself."""


@contextmanager
def asking(source: Source, ray: "RayOptions | None" = None) -> Iterator[Ask]:
    """The source answers where a run would have it answer: here, in the event loop, or on a worker of Ray's."""
    if not (source.pace.waits or ray):
        yield cast(Ask, source.predict)
        return
    from .call_loop import CallLoop

    with ExitStack() as stack:
        seconds = ASYNC_SECONDS if source.pace.waits else None
        if not source.pace.waits:
            from .cluster import connected, spread

            options = {**(ray if isinstance(ray, Mapping) else {}), "workers": 1}
            source = stack.enter_context(spread(stack.enter_context(connected()), source, options))
        loop = stack.enter_context(CallLoop())
        yield lambda items, task: loop.wait_for(_answer(source, items, task, seconds), stop_if_cancelled)


async def _answer(source: Source, items: Sequence[Item], task: Task, seconds: float | None) -> Outcomes:
    pending = source.predict(items, evolve(task, chat=_IN_A_LOOP))
    try:
        return pending if isinstance(pending, Outcomes) else await asyncio.wait_for(pending, seconds)
    except TimeoutError as error:
        return Outcomes.of([error] * len(items))
