"""Concurrent calls of a source, on an event loop with a thread of its own.

The caller's thread stays free to store results, renew the lease and take Ctrl-C, and may have a running loop itself.
"""

import asyncio
import os
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import wait
from itertools import islice
from time import time
from typing import Any, Self, TypeVar

from ..core.cancellation import stop_if_cancelled
from ..core.chat import Server
from ..core.source import Outcomes, Source, Task
from .account import FLUSH_SECONDS, OverBudgetError, TierAccount
from .connection import Connection
from .feed import WorkBatch
from .threads import DaemonPool, start_loop

T = TypeVar("T")

LOOKAHEAD = 64
"""Items are read from the feed this many at a time, or twice the concurrency if that is more."""
CANCEL_SECONDS = 1.0
"""How long a run that is ending waits for calls to be cancelled. A user's function may be stuck for good."""

_idle_loops: dict[int, asyncio.AbstractEventLoop] = {}
"""By process: the loop that the last run left. The next takes it, since a user's async client is bound to its loop."""


class CallLoop:
    """A run's event loop, and its connections to servers."""

    def __enter__(self) -> Self:
        idle = _idle_loops.pop(os.getpid(), None)
        self._loop: asyncio.AbstractEventLoop = idle or start_loop()
        self._stuck = False
        self._connections: dict[Server, Connection] = {}
        return self

    def __exit__(self, *_: object) -> None:
        """A loop with a stuck call is left to its daemon thread: closing it would wait for the call."""
        is_closed = wait([asyncio.run_coroutine_threadsafe(self._close(), self._loop)], CANCEL_SECONDS).done
        if self._stuck:
            return
        if not is_closed or _idle_loops.setdefault(os.getpid(), self._loop) is not self._loop:
            self._loop.call_soon_threadsafe(self._loop.stop)

    def connection(self, server: Server) -> Connection:
        if server not in self._connections:
            self._connections[server] = Connection(server)
        return self._connections[server]

    def answer(
        self,
        source: Source,
        task: Task,
        batches: Iterator[WorkBatch],
        account: TierAccount,
        checkpoint: Callable[[], None],
    ) -> None:
        """Put the batches to the source, and add its answers to the account."""
        dispatcher = _Dispatcher(source, task, account)
        self.wait_for(dispatcher.run(batches), checkpoint, dispatcher.cancel)

    def wait_for(
        self, work: Coroutine[Any, Any, T], checkpoint: Callable[[], None], cancel: Callable[[], None] | None = None
    ) -> T:
        """Run a coroutine in the loop, and call `checkpoint` on this thread a few times a second until it is done."""
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            while not wait([future], FLUSH_SECONDS).done:
                checkpoint()
        except BaseException:
            self._loop.call_soon_threadsafe(cancel or future.cancel)
            self._stuck |= not wait([future], CANCEL_SECONDS).done
            raise
        return future.result()

    async def _close(self) -> None:
        for connection in self._connections.values():
            await connection.close()


class _Dispatcher:
    """Starts a batch whenever another ends, so that a slow call holds up nothing but itself."""

    def __init__(self, source: Source, task: Task, account: TierAccount) -> None:
        self._source = source
        self._task = task
        self._account = account
        self._pace = pace = source.pace
        self._lookahead = max(2 * pace.concurrency, LOOKAHEAD // pace.batch_size)
        self._slots = asyncio.Semaphore(2 * self._lookahead if pace.chats else pace.concurrency)
        self._threads = None if pace.waits else DaemonPool(pace.concurrency)
        self._running: set[asyncio.Task[None]] = set()
        self._one_ended = asyncio.Event()
        self._stop: BaseException | None = None

    async def run(self, batches: Iterator[WorkBatch]) -> None:
        try:
            while not self._stop and (more := await asyncio.to_thread(list, islice(batches, self._lookahead))):
                await self._until_running(self._lookahead)
                for batch in () if self._stop else more:
                    job = asyncio.create_task(self._answer(batch))
                    self._running.add(job)
                    job.add_done_callback(self._done)
        except Exception as error:
            self._stop = error
        await self._until_running(0)
        if self._threads:
            self._threads.shutdown()
        if self._stop:
            raise self._stop

    def cancel(self) -> None:
        """Give up the calls under way."""
        self._stop = self._stop or InterruptedError()
        for job in self._running:
            job.cancel()

    async def _until_running(self, at_most: int) -> None:
        while len(self._running) > at_most:
            self._one_ended.clear()
            await self._one_ended.wait()

    def _done(self, job: asyncio.Task[None]) -> None:
        self._running.remove(job)
        self._one_ended.set()

    async def _answer(self, batch: WorkBatch) -> None:
        """After an error, calls under way may finish, since they are paid for; no other starts."""
        async with self._slots:
            try:
                if not self._stop:
                    await self._call(batch)
            except (Exception, KeyboardInterrupt, SystemExit) as error:
                self._stop = self._stop or error

    async def _call(self, batch: WorkBatch) -> None:
        stop_if_cancelled()
        account = self._account
        started = time()
        count = account.affordable(len(batch.items), self._pace.usd_per_item)
        if count < len(batch.items):
            self._stop = OverBudgetError()
            batch = batch.first(count)
        if not count:
            return
        reserved = count * self._pace.usd_per_item
        account.usd_left -= reserved
        try:
            if self._threads:
                pending = await asyncio.wrap_future(self._threads.submit(self._source.predict, batch.items, self._task))
            else:
                pending = self._source.predict(batch.items, self._task)
            outcomes = pending if isinstance(pending, Outcomes) else await pending
        finally:
            account.usd_left += reserved
        account.add(batch, outcomes, started)
        if account.overdrawn:
            raise OverBudgetError
