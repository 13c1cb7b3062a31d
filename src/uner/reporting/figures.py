"""The report's figures, as SVG."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from uner.reporting.corpus_tables import collect_labels
from uner.reporting.tables import PUBLISHED_TITLES
from uner.runtime.metrics import UNER_LABELS
from uner.storage import Record

STYLE: Any = {
    "font.size": 9,
    "svg.fonttype": "none",
    "svg.hashsalt": "uner",
    "text.parse_math": False,  # corpus names may contain $
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.use": True,
}
TAG_COLOURS = {"PER": "#0072b2", "ORG": "#e69f00", "LOC": "#009e73"}
_LEGEND: Any = {"loc": "outside upper center", "ncols": 6, "frameon": False}


def draw_figures(results: Record) -> dict[str, bytes]:
    draw_functions = {
        "scores": ("summary", _draw_scores),
        "tags": ("summary", _draw_tag_scores),
        "transfer": ("transfer", _draw_transfer),
        "corpora": ("stats", _draw_corpora),
        "pud": ("pud", _draw_parallel_agreement),
    }
    figures = {}
    with matplotlib.rc_context(STYLE):
        for name, (source, draw) in draw_functions.items():
            if results.get(source):
                draw(results[source]).savefig(svg := BytesIO(), format="svg", metadata={"Date": None})
                figures[name] = svg.getvalue()
    return figures


def _convert_to_percent(fractions: Any) -> np.ndarray:
    return 100 * np.array(fractions, dtype=float)  # None is NaN, which is not drawn


def _get_scores_and_error_bars(reports: Sequence[Record | None], name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return F1 of shape (sets,), and error bar lengths of shape (2, sets)."""
    scores = _convert_to_percent(
        [report and {"micro": report["micro"], **report["per_tag"]}[name]["f"] for report in reports]
    )
    intervals = _convert_to_percent([(report and report["intervals"].get(name)) or (None, None) for report in reports])
    return scores, abs(intervals.T - scores)


def _create_test_set_axes(names: Sequence[str], label: str) -> tuple[Figure, Any, np.ndarray]:
    figure = Figure((11, 4))
    axes, x_positions = figure.subplots(), np.arange(len(names))
    axes.set_xticks(x_positions, names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set(ylabel=label, axisbelow=True, xlim=(-0.7, len(names) - 0.3))
    axes.grid(axis="y", color="#e5e5e5")
    return figure, axes, x_positions


def _draw_scores(summary: Record) -> Figure:
    names = list(summary["joint"]["sets"])
    figure, axes, x_positions = _create_test_set_axes(names, "F1, with its 95% interval")
    for system, label, x_offset, colour in (
        ("joint", "Multilingual", -0.25, "#0072b2"),
        ("per_language", "Monolingual", -0.05, "#d55e00"),
    ):
        sets = summary[system]["sets"]
        if sets:
            scores, errors = _get_scores_and_error_bars([sets.get(name, {}).get("words") for name in names], "micro")
            axes.errorbar(x_positions + x_offset, scores, errors, fmt="o", markersize=4, color=colour, label=label)
    for (key, label), marker in zip(PUBLISHED_TITLES.items(), "x+*", strict=True):
        scores = _convert_to_percent([summary["published"][name].get(key) for name in names])
        if not np.isnan(scores).all():
            axes.plot(x_positions + 0.2, scores, marker, color="#333333", label=label)
    figure.legend(**_LEGEND)
    return figure


def _draw_tag_scores(summary: Record) -> Figure:
    sets = summary["joint"]["sets"]
    figure, axes, x_positions = _create_test_set_axes(list(sets), "Multilingual F1, with its 95% interval")
    for x_offset, tag in enumerate(UNER_LABELS, start=-1):
        scores, errors = _get_scores_and_error_bars([test_set["words"] for test_set in sets.values()], tag)
        style = {"color": TAG_COLOURS[tag], "error_kw": {"elinewidth": 0.7}}
        axes.bar(x_positions + 0.27 * x_offset, scores, 0.27, yerr=errors, label=tag, **style)
    figure.legend(**_LEGEND)
    return figure


def _draw_heatmap(axes: Any, cells: dict[str, dict[str, float | None]], *, min_value: float) -> None:
    rows, columns = list(cells), list(next(iter(cells.values())))
    values = _convert_to_percent([[row.get(column) for column in columns] for row in cells.values()])
    axes.pcolormesh(np.arange(len(columns)), np.arange(len(rows)), values, cmap="Blues", vmin=min_value, vmax=100)
    axes.set_xticks(range(len(columns)), columns, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(rows)), rows)
    axes.invert_yaxis()
    for (row, column), value in np.ndenumerate(values):
        style = {"color": "white" if value > min_value + 0.6 * (100 - min_value) else "black", "fontsize": 8}
        weight = "bold" if rows[row] == columns[column] else "normal"
        axes.text(
            column, row, "-" if np.isnan(value) else f"{value:.0f}", ha="center", va="center", weight=weight, **style
        )


def _draw_transfer(matrix: Record) -> Figure:
    scores = matrix["scores"]
    test_sets = sorted(
        scores["all"], key=lambda name: (name not in scores, not name.endswith("_draw_parallel_agreement"), name)
    )
    figure = Figure((11, 1.4 + 0.3 * len(scores)))
    axes = figure.subplots()
    _draw_heatmap(
        axes,
        {source: {name: row[name]["micro"]["f"] for name in test_sets} for source, row in scores.items()},
        min_value=0,
    )
    axes.set(xlabel="Tested on", ylabel="Trained on")
    return figure


def _draw_label_distributions(axes: Any, distributions: dict[str, dict[str, float]]) -> None:
    bottoms = np.zeros(len(distributions))
    for tag in collect_labels([*distributions.values()]):
        heights = _convert_to_percent([distribution.get(tag, 0) for distribution in distributions.values()])
        axes.bar(range(len(distributions)), heights, bottom=bottoms, color=TAG_COLOURS.get(tag), label=tag)
        bottoms += heights
    axes.set_xticks(range(len(distributions)), list(distributions), rotation=45, ha="right", rotation_mode="anchor")
    axes.set_ylabel("Percent of the entities")


def _draw_corpora(stats: Record) -> Figure:
    """As in the paper, each corpus is represented by its training split if it has one."""
    figure = Figure((11, 3.5))
    _draw_label_distributions(
        figure.subplots(), {name: corpus["splits"].get("train", corpus)["shares"] for name, corpus in stats.items()}
    )
    figure.legend(**_LEGEND)
    return figure


def _draw_parallel_agreement(result: Record) -> Figure:
    figure = Figure((11, 3.5))
    left, middle, right = figure.subplots(1, 3)
    _draw_label_distributions(left, result["shares"])
    left.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    for axes, key, title in ((middle, "number", "The same number of entities"), (right, "types", "The same types")):
        _draw_heatmap(axes, result[key], min_value=40)
        axes.set_title(f"{title}, % of sentences", fontsize=9)
    return figure
