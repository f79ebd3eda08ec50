"""Many simulated annotators on two server processes, one of which is killed midway."""

import asyncio
import random
import secrets
from collections import Counter
from contextlib import ExitStack
from time import perf_counter

import aiohttp
from attrs import Factory, define

from labelproof import Humans, Study
from tests.servers import serving
from tests.studies import make_items, make_study


@define
class Crowd:
    """Each annotator claims a few requests, answers them one at a time, and turns to the other server on a failure."""

    servers: list
    study: str
    truth: dict
    answers: int
    claim: int
    pause: float
    """The mean time that an annotator thinks."""
    acknowledged: list = Factory(list)
    seconds: dict = Factory(lambda: {"answers": [], "requests": []})
    resent: int = 0
    elapsed: float = 0.0

    async def work(self, tokens):
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(60)) as http:
            started = perf_counter()
            people = (self._label(http, *person, side=index % 2) for index, person in enumerate(tokens.items()))
            await asyncio.wait_for(asyncio.gather(*people), 300)
            self.elapsed = perf_counter() - started

    async def _label(self, http, name, token, side):
        async def post(path, body):
            nonlocal side
            headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": secrets.token_hex(8)}
            started = perf_counter()
            for _ in range(3):
                url = f"{self.servers[side].url}/api/v1/studies/{self.study}/{path}"
                try:
                    async with http.post(url, json=body, headers=headers) as reply:
                        assert reply.status == 200, await reply.text()
                        result = await reply.json()
                except aiohttp.ClientError:
                    side, self.resent = 1 - side, self.resent + 1
                else:
                    self.seconds[path].append(perf_counter() - started)
                    return result
            raise AssertionError("neither server answers")

        thinking = random.Random(name)
        while len(self.acknowledged) < self.answers:
            if not (requests := await post("requests", {"limit": self.claim, "hold": True})):
                await asyncio.sleep(0.1)
            for request in requests:
                await asyncio.sleep(thinking.uniform(0, 2 * self.pause))
                value = self.truth[request["item_id"]]
                receipt = await post(
                    "answers", {"answers": [{"request": request["id"], "annotator": name, "value": value}]}
                )
                assert receipt["new"] == 1, receipt
                self.acknowledged.append((request["item_id"], name, value))
                if len(self.acknowledged) == self.answers // 2:
                    self.servers[0].process.kill()


def label_in_a_crowd(folder, database, *, items, answers, annotators=50, claim=5, pause=0.0, review="off"):
    """Returns the crowd, after checking what it was told against what is stored."""
    rows, name = make_items(items, doubt=0.5, power=2), f"crowd-{secrets.token_hex(4)}"
    with ExitStack() as stack:
        servers = [stack.enter_context(serving(folder, "--database", database)) for _ in range(2)]
        humans = Humans(audit_rate=0, review=review)
        study = stack.enter_context(make_study(**servers[1].study(name), error=0.08, humans=humans))
        study.add_items(rows)
        study.run()
        tokens = {f"a{n}": study.engine.create_token("annotator", f"a{n}").token for n in range(annotators)}
        crowd = Crowd(servers, name, {row["id"]: row["truth"] for row in rows}, answers, claim, pause)
        asyncio.run(crowd.work(tokens))
        assert crowd.resent, "no request met the killed server"
    with Study(database, name=name) as study:
        _check(study, crowd)
    return crowd


def _check(study, crowd):
    evidence, status = study.engine.evidence(reveal=False), study.status()
    facts = evidence.schemas["sentiment"]
    stored = [(evidence.items.ids[fact.position], fact.annotator, fact.value) for fact in facts.answers]
    assert Counter(stored) == Counter(crowd.acknowledged), "an answer was lost or doubled"
    first = [fact.position for fact in facts.answers if fact.role is None]
    assert len(set(first)) == len(first), "two people were given one item"
    assert len({fact.request for fact in facts.answers}) == len(stored), "two people were given one request"
    assert (len(first) < len(stored)) == (evidence.definition.humans.review != "off"), "second opinions"
    assert status.human_labels == len(stored) == sum(person.labels for person in evidence.annotators)
    looks = [fact.body for fact in facts.journal if fact.kind == "look"]
    assert looks, "the servers never tested by themselves"
    assert [look["number"] for look in looks] == list(range(1, len(looks) + 1))
    assert len({tuple(look["sample"]) for look in looks}) == len(looks), "one sample was tested twice"
