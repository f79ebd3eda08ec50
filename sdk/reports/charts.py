"""The charts of the certificate and the admin page, as SVG. They are drawn from a certificate alone."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pygal  # type: ignore[import-untyped]
from attrs import frozen
from pygal.style import Style  # type: ignore[import-untyped]

from ..contracts.base import kind_of
from ..core.blocks import BLUE, DASHED, GREEN, GREY, ORANGE, PALE, Series, one_line, segments
from ..core.display import only_estimates
from ..core.status import ContractResult
from .parts import DESCRIBED_AT, Point, SchemaReport

if TYPE_CHECKING:
    from .certificate import Certificate

INK = "#28313b"
WIDTH, HEIGHT = 460, 300
_CSS = (
    "inline:.axis .guides .line{stroke:#e6e9ed!important;stroke-dasharray:none!important}"
    ".axis>.line{stroke:#9aa3ad!important}.tooltip{display:none}"
)


@frozen
class Chart:
    key: str
    title: str
    caption: str
    svg: str

    @property
    def uri(self) -> str:
        """For an <img>, in which a chart can neither restyle a page nor run anything."""
        return f"data:image/svg+xml;base64,{b64encode(self.svg.encode()).decode()}"


def charts(certificate: Certificate, schema: str) -> list[Chart]:
    """Those of a schema's charts that have something to show."""
    report, results = certificate.schemas[schema], certificate.results_on(schema)
    found = [*_error(report, results), *_flow(report, results)]
    for source, points in report.measures.reliability.items() if report.measures else ():
        found += _reliability(source, points)
    for plot in (plot for result in results if result.metrics for plot in kind_of(result).plots(result)):
        found.append(Chart(plot.key, plot.title, plot.caption, _draw(plot.series, **plot.options)))
    return found


def _error(report: SchemaReport, results: Sequence[ContractResult]) -> Iterator[Chart]:
    curve = report.measures.error_curve if report.measures else ()
    if not curve:
        return
    targets = [(r, target) for r in results if r.metrics and (target := kind_of(r).error_target(r))]
    top = min(1.0, 1.1 * max(curve[-1].high, *(p.share for p in curve), *(2 * t.error for _, t in targets)))
    bound = [(point.at, point.high) if point.high <= top else (None, None) for point in curve]
    series = [
        Series(
            "Error in the sample", BLUE, [(point.at, point.share) for point in curve], {"show_dots": len(curve) < 3}
        ),
        Series(f"{(1 + DESCRIBED_AT) / 2:.0%} upper bound", PALE, bound, {"show_dots": len(curve) < 3}),
    ]
    for result, target in targets:
        error, steps = target.error, [step / 50 for step in range(51)]
        # With `over: dataset`, the fewer labels are accepted, the more of them may be wrong.
        line = [(x, error / x) for x in steps if error <= top * x] if target.over_dataset else None
        title = "Target" if len(targets) == 1 else f"Target: {result.id}"
        series.append(Series(title, ORANGE, line or [(0, error), (1, error)], DASHED))
    if covered := next((target.coverage for result, target in targets if result.status == "met"), None):
        series.append(Series("Certified rule", GREEN, [(covered, 0), (covered, top)], DASHED))
    svg = _draw(series, xrange=(0, 1), range=(0, top), x_title="Share of items, safest first", y_title="Error")
    caption = "Accepting more of the machine's answers lets in more errors. The bound holds at each point on its own."
    yield Chart("error", "Error against coverage", caption, svg)


def _flow(report: SchemaReport, results: Sequence[ContractResult]) -> Iterator[Chart]:
    labels = report.labels
    if only_estimates(results) or not any(labels.reached.values()):
        return
    accepted, blank = (
        [labels.accepted_by_source.get(source, 0) for source in labels.reached],
        [None] * len(labels.reached),
    )
    others = [reached - kept for reached, kept in zip(labels.reached.values(), accepted, strict=True)]
    series = [
        Series("Accepted", BLUE, [*accepted, None][::-1]),
        Series("Answered, not accepted", PALE, [*others, None][::-1]),
        Series("Labelled by people", GREEN, [*blank, labels.human][::-1]),
        Series("Pending", GREY, [*blank, labels.unlabelled][::-1]),
    ]
    svg = _draw(
        [each for each in series if any(each.points)],
        pygal.HorizontalStackedBar,
        x_labels=[*map(one_line, labels.reached), "people"][::-1],
        x_title="Items",
        value_formatter=lambda count: f"{count:,.0f}",
    )
    caption = "Each source answers the items that reach it, and the sample. What none of them settles goes to people."
    yield Chart("flow", "Flow through the cascade", caption, svg)


def _reliability(source: str, points: Sequence[Point]) -> Iterator[Chart]:
    if not points:
        return
    left, bottom = (min(0.9, int(10 * low) / 10) for low in (points[0].at, min(min(p.low, p.at) for p in points)))
    series = [
        Series("Perfect calibration", GREY, [(left, left), (1, 1)], DASHED),
        Series(f"{DESCRIBED_AT:.0%} interval", PALE, segments([((p.at, p.low), (p.at, p.high)) for p in points])),
        Series("Share right", BLUE, [(point.at, point.share) for point in points], {"show_dots": True}),
    ]
    svg = _draw(series, xrange=(left, 1), range=(bottom, 1), x_title="Confidence given", y_title="Share right")
    caption = "Below the diagonal the source is surer than it should be. No contract relies on its calibration."
    yield Chart("reliability", f"Reliability of {source}", caption, svg)


def _draw(series: Sequence[Series], kind: Any = pygal.XY, **options: Any) -> str:
    sizes = dict.fromkeys(("label_font_size", "major_label_font_size", "legend_font_size", "title_font_size"), 12)
    style = Style(
        background="white",
        plot_background="white",
        foreground=INK,
        foreground_strong=INK,
        font_family="system-ui, sans-serif",
        colors=[each.colour for each in series],
        opacity=1,
        stroke_opacity=1,
        stroke_width=2,
        **sizes,
    )
    settings = {"width": WIDTH, "height": HEIGHT, "margin": 10, "margin_right": 24, "max_scale": 7, "min_scale": 3}
    settings["margin_bottom"] = 14 + 20 * (len(series) % 2)  # pygal leaves no room for a half-filled row of the legend
    settings |= {"legend_at_bottom_columns": 2, "truncate_legend": 28, "truncate_label": 22, "dots_size": 3}
    formats = dict.fromkeys(("value_formatter", "x_value_formatter"), lambda share: f"{100 * share:.3g}%")
    chart = kind(style=style, js=[], no_prefix=True, legend_at_bottom=True, show_dots=False, allow_interruptions=True)
    chart.config(**{**settings, **formats, **options}, css=[*chart.config.css, _CSS])
    chart.uuid = "chart"
    chart.add_xml_filter(_still)
    for each in series:
        chart.add(each.title and one_line(each.title), each.points, **each.options)
    return str(chart.render(is_unicode=True))


def _still(root: Any) -> Any:
    """Drop what only pygal's script would use, and its dated comments."""
    for parent in list(root.iter()):
        parent[:] = [child for child in parent if isinstance(child.tag, str) and child.tag not in ("script", "desc")]
    return root
