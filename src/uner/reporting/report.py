"""Renders results as one self-contained HTML page."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from uner.evaluation.error_types import ERROR_TYPES
from uner.reporting import corpus_tables, tables
from uner.storage import Record

# (title, key in the results, figure names, table builder)
_SECTIONS: Sequence[tuple[str, str, list[str], Callable[[Record], list[tables.Table]]]] = (
    ("Scores", "summary", ["scores", "tags"], lambda summary: [tables.build_summary_table(summary)]),
    ("Transfer", "transfer", ["transfer"], tables.build_transfer_tables),
    ("Comparisons", "compare", [], lambda comparisons: [tables.build_comparison_table(comparisons)]),
    ("Corpora", "stats", ["corpora"], corpus_tables.build_stats_tables),
    ("PUD", "pud", ["pud"], corpus_tables.build_parallel_tables),
    ("Proper nouns", "propn", [], corpus_tables.build_propn_tables),
    ("Agreement", "agree", [], corpus_tables.build_agreement_tables),
    ("Language model", "annotate", [], corpus_tables.build_annotation_tables),
)


def render_report(
    results: Record, *, size: str, scores: Record, errors: Sequence[Record], warnings: Sequence[str] = ()
) -> tuple[str, dict[str, bytes]]:
    """Return the page and its SVG figures by name. `scores` and `errors` are the multilingual model's, or empty."""
    from uner.reporting.figures import draw_figures  # matplotlib is slow to import

    figures = draw_figures(results)
    sections = [
        (title, {name: b64encode(figures[name]).decode() for name in figure_names}, build_tables(results[key]))
        for title, key, figure_names, build_tables in _SECTIONS
        if results.get(key)
    ]
    page = render_page(
        f"results of the {size} models",
        sections,
        errors,
        error_source="the multilingual model",
        filters={"set": scores["sets"], "tag": scores["pooled"]["words"]["per_tag"]} if scores else {},
        scores=scores,
        warnings=warnings,
    )
    return page, figures


def render_page(
    title: str,
    sections: Sequence[tuple[str, dict[str, str], list[tables.Table]]],
    errors: Sequence[Record],
    *,
    error_source: str,
    filters: Mapping[str, Iterable[str]],
    scores: Record | None = None,
    warnings: Sequence[str] = (),
) -> str:
    """`sections` are (title, Base64 SVG by name, tables). `filters` has the error browser's "set" and "tag" options."""
    environment = Environment(loader=PackageLoader("uner.reporting", ""), autoescape=True, undefined=StrictUndefined)
    return environment.get_template("report.html.jinja").render(
        page_title=title,
        sections=sections,
        errors=errors,
        error_source=error_source,
        filters={**filters, "kind": ERROR_TYPES},
        scores=scores,
        warnings=warnings,
    )
