"""Label a data set with a cascade of models, and certify the result with the fewest human labels."""

import os

# Each idle thread of numpy's and scipy's linear algebra would spin for 2**28 cycles after its start and after every
# product. This lets it sleep after about a millisecond, and changes no result.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "22")

# Names are imported on first use, so that the command line starts without numpy or SQLAlchemy.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from .cascade import Cascade, RunReport
    from .cli.progress import progress_bars
    from .contracts import (
        PPI,
        BudgetFirst,
        Difference,
        Distributional,
        NoWorseThanHuman,
        Precision,
        Recall,
        SelectiveRisk,
        ThresholdLegacy,
    )
    from .core.definition import Budgets, Humans, Question
    from .core.errors import (
        AccessError,
        ConflictError,
        DefinitionError,
        EmptyItemsWarning,
        InputError,
        LabelproofError,
        LimitError,
        MissingExtraError,
        NotFoundError,
        RemoteError,
        SetAsideWarning,
        SourceError,
        StoreError,
        UnfinishedRunWarning,
    )
    from .core.records import Item, Label, Request
    from .core.source import Prediction, Source
    from .core.status import ContractResult, Status
    from .reports.verify import verify
    from .schemas import (
        Boxes3D,
        Choice,
        Custom,
        Json,
        MultiChoice,
        Number,
        Ordinal,
        Preference,
        Regions,
        Segments,
        Spans,
        Text,
        Trace,
    )
    from .serving.policy import Policy
    from .simulation import simulate
    from .study import Study

_HOMES = {
    "cascade": "Cascade RunReport",
    "cli.progress": "progress_bars",
    "contracts": "PPI BudgetFirst Difference Distributional NoWorseThanHuman Precision Recall "
    "SelectiveRisk ThresholdLegacy",
    "core.definition": "Budgets Humans Question",
    "core.errors": "AccessError ConflictError DefinitionError InputError LabelproofError LimitError "
    "MissingExtraError NotFoundError RemoteError SourceError StoreError UnfinishedRunWarning "
    "EmptyItemsWarning SetAsideWarning",
    "core.records": "Item Label Request",
    "core.source": "Prediction Source",
    "core.status": "ContractResult Status",
    "simulation": "simulate",
    "reports.verify": "verify",
    "schemas": "Boxes3D Choice Custom Json MultiChoice Number Ordinal Preference Regions Segments Spans Text Trace",
    "serving.policy": "Policy",
    "study": "Study",
}
__all__ = [
    "PPI",
    "AccessError",
    "Boxes3D",
    "BudgetFirst",
    "Budgets",
    "Cascade",
    "Choice",
    "ConflictError",
    "ContractResult",
    "Custom",
    "DefinitionError",
    "Difference",
    "Distributional",
    "EmptyItemsWarning",
    "Humans",
    "InputError",
    "Item",
    "Json",
    "Label",
    "LabelproofError",
    "LimitError",
    "MissingExtraError",
    "MultiChoice",
    "NoWorseThanHuman",
    "NotFoundError",
    "Number",
    "Ordinal",
    "Policy",
    "Precision",
    "Prediction",
    "Preference",
    "Question",
    "Recall",
    "Regions",
    "RemoteError",
    "Request",
    "RunReport",
    "Segments",
    "SelectiveRisk",
    "SetAsideWarning",
    "Source",
    "SourceError",
    "Spans",
    "Status",
    "StoreError",
    "Study",
    "Text",
    "ThresholdLegacy",
    "Trace",
    "UnfinishedRunWarning",
    "progress_bars",
    "simulate",
    "verify",
]
__version__ = "0.2.0"

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f".{home}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
