"""What to do next. A status carries one of these codes, and this is the one place that words it."""

from typing import Literal, TypeAlias

from .words import count

Action: TypeAlias = Literal[
    "add_items",
    "add_contract",
    "run",
    "call_sources",
    "finish_pilot",
    "mend_failures",
    "raise_model_budget",
    "collect_batch",
    "take_in_changes",
    "wait",
    "apply_file",
    "upload_images",
    "answer_pilot",
    "read_mistakes",
    "answer",
    "change_target",
    "raise_budget_first",
    "answer_audits",
    "export_and_audit",
    "export",
    "export_estimates",
    "meet_contract",
    "raise_budget",
    "turn_on_fill_in",
    "unblock_labels",
    "answer_skipped",
    "certify_late_items",
]
Command: TypeAlias = Literal["run", "answer", "mistakes", "certify", "export"]
"""What the command line and the pages can do about an action."""

ANSWERING: tuple[Action, ...] = ("answer", "raise_budget_first", "answer_audits", "export_and_audit")
"""The actions whose run only takes the answers in, which a server does by itself."""
CALLING_SOURCES: tuple[Action, ...] = (
    "call_sources",
    "finish_pilot",
    "mend_failures",
    "raise_model_budget",
    "collect_batch",
)
NOTHING_MORE = "Nothing more is needed for this contract."
_WITHOUT_PILOT = "the mistakes. Once the sources are settled, run the study without a pilot."
_AUDITS = "Answer the {audits}{then}"


def _pending(remedy: str) -> str:
    return f"{{labels_are}} still pending. {remedy} Or export as it stands."


_ACTIONS: dict[Action, tuple[str, tuple[Command, ...]]] = {
    "add_items": ("Add items, then run the study.", ("run",)),
    "add_contract": ("Add a contract: without one, no label is accepted and nobody is asked.", ()),
    "run": ("Run the study.", ("run",)),
    "call_sources": ("Run the study to get {answers} from its sources.", ("run",)),
    "finish_pilot": ("The pilot still needs {answers} from its sources. Run the pilot again.", ("run",)),
    "mend_failures": (
        "Calls to {name} failed, with {answers} still to get. {advice} Fix the cause, then run again.",
        ("run",),
    ),
    "raise_model_budget": (
        "The budget for models is spent, with {answers} still to get. Raise budgets.model_usd, then run again.",
        ("run",),
    ),
    "collect_batch": (
        "A batch for {name} is with the provider, for up to 24 hours. Run again to collect it. "
        "People can answer any open requests meanwhile.",
        ("run",),
    ),
    "wait": ("Nothing to do for the moment: the study is working out its next step.", ()),
    "take_in_changes": ("Run the study to take in what has changed.", ("run",)),
    "apply_file": ("{name} has changed since the last run. Run the study to apply it.", ("run",)),
    "upload_images": ("Run the study to upload the images or recordings of its new requests.", ("run",)),
    "answer_pilot": (f"Answer the pilot's {{requests}} and read {_WITHOUT_PILOT}", ("answer", "mistakes")),
    "read_mistakes": (f"Read {_WITHOUT_PILOT}", ("mistakes", "run")),
    "answer": ("Answer the {requests}{then}", ("answer", "run")),
    "change_target": (
        "{name} is out of reach as the study stands. {advice} That is {requests}.",
        ("mistakes", "answer"),
    ),
    "raise_budget_first": (
        "The budget looks too small, by about {advice}. No machine label is accepted under {name} until people have "
        "labelled all that is left to them, so spending it may certify nothing. Raise budgets.human_labels or loosen "
        "the target, or else answer the {requests}{then}",
        ("answer", "run"),
    ),
    "answer_audits": (_AUDITS, ("answer", "run")),
    "export_and_audit": (f"The labels can be exported now. {_AUDITS}", ("export", "answer", "run")),
    "export": ("Every item has a label. Export the labels and the certificate.", ("export",)),
    "export_estimates": ("Export the labels and the certificate.", ("export",)),
    "meet_contract": ("{name} is not met. {advice}", ()),
    "raise_budget": (_pending("Raise budgets.human_labels to have people label them."), ("export",)),
    "turn_on_fill_in": (_pending("Turn on humans.fill_in to have people label them."), ("export",)),
    "unblock_labels": (_pending("{advice}"), ("export",)),
    "answer_skipped": (_pending("Everyone skipped them: have someone else answer, or remove them."), ("export",)),
    "certify_late_items": (
        _pending("Late items wait until a test of them is worth its labels; certify settles them now."),
        ("certify", "export"),
    ),
}


def next_step(action: Action, number: int = 0, name: str = "", advice: str = "", *, served: bool = False) -> str:
    """An action as a sentence. `name` is a file, a source or a contract, and `advice` what is to be said of that.

    Where the study is `served`, no run is needed after answering.
    """
    return _ACTIONS[action][0].format(
        name=name,
        advice=advice,
        answers=count(number, "answer"),
        requests=count(number, "open request"),
        audits=count(number, "open audit request"),
        labels_are=count(number, "label is", "labels are"),
        then=". The study plans and tests as answers arrive." if served else ", then run the study again.",
    )


def commands(action: Action, *, served: bool = False) -> tuple[Command, ...]:
    """What carries an action out, in order."""
    every = _ACTIONS[action][1]
    return tuple(command for command in every if command != "run") if served and action in ANSWERING else every


def run_command(action: Action, pilot: int | None) -> str:
    """A plain run ends a pilot and calls the sources on every item, which only a finished pilot asks for."""
    return "run" if pilot is None or action == "read_mistakes" else f"run --pilot {pilot}"


def when_met(skipped: int) -> str:
    """The next step of a met contract that asks for nothing, if skips have left so many items without a label."""
    if not skipped:
        return NOTHING_MORE
    return f"Skips have left {count(skipped, 'item')} without a label: have someone else answer, or remove them."


def for_later_items(items: int) -> str:
    """The next step of a met contract that does not cover all items."""
    return (
        f"The claim leaves out {count(items, 'later item')} until their test. If they wait for more, certify starts it."
    )


def answer_sample(requests: int) -> str:
    """The next step of a contract that waits for its sample."""
    return f"Answer the {count(requests, 'open request')} of its sample, then run again."
