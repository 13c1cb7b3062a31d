"""Formats model scores as tables, for both the terminal and the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from uner.formatting import format_interval, format_percent
from uner.runtime.metrics import UNER_LABELS
from uner.storage import Record

PUBLISHED_TITLES = {
    "paper_joint": "Paper, multilingual",
    "paper_in_language": "Paper, monolingual",
    "nametag3": "NameTag 3",
}
_VIEWS = ("words", "raw")  # gold tokens and raw text
Row = Sequence[str]


@dataclass(frozen=True)
class Table:
    headers: Row
    rows: Sequence[Row]
    totals: Sequence[Row] = ()
    notes: Sequence[str] = field(default_factory=list)
    title: str = ""


def build_score_table(report: Record, title: str = "") -> Table:
    """`report["trained_on"]`, if present, lists the model's training corpora."""
    rows = [
        [
            name,
            *(format_percent(scores[key]) for key in "prf"),
            format_interval(report["intervals"].get(name)),
            *(str(scores[key]) for key in ("tp", "fp", "fn")),
        ]
        for name, scores in (*report["per_tag"].items(), ("micro", report["micro"]))
    ]
    notes = _format_training_notes({"The model": report.get("trained_on", ())})
    return Table(["Tag", "P", "R", "F1", "95%", "TP", "FP", "FN"], rows[:-1], rows[-1:], notes, title)


def build_summary_table(summary: Record) -> Table:
    multilingual, monolingual = summary["joint"], summary["per_language"]
    rows = [
        _build_summary_row(name, scores, monolingual["sets"].get(name), summary["published"][name])
        for name, scores in multilingual["sets"].items()
    ]
    # The monolingual models cover fewer sets, so their pooled score is not comparable and is only in the JSON.
    totals = [_build_summary_row("pooled", multilingual["pooled"], None, {})]
    for name, mean in multilingual["means"].items():
        first, *others = (
            format_percent(scores[view]) for scores in (mean, monolingual["means"][name]) for view in _VIEWS
        )
        published = [format_percent(mean["published"].get(key)) for key in PUBLISHED_TITLES]
        blanks = [""] * (2 + len(UNER_LABELS))
        interval = format_interval(mean["intervals"].get("words"))
        totals.append([f"{name} mean", *blanks, first, interval, *others, *published])
    notes = [
        "F1 on gold tokens and on raw text. Multi: the multilingual model, xx. Mono: the language's monolingual model.",
        "P, R, per-tag F1 and the 95% interval are the multilingual model's, on gold tokens. A dash: no such score.",
        *_format_training_notes(summary.get("trained_on", {})),
    ]
    for name, scores in multilingual["sets"].items():
        if scores["raw"] and (count := scores["raw"]["not_in_treebank"]["sentences"]):
            notes.append(f"{name}: {count} sentences are not in the treebank, and are omitted from the raw-text score.")
    for key, title in (("not_run", "Not run"), ("different_from_pin", "Different from their pins")):
        if summary[key]:
            notes.append(f"{title}: {', '.join(summary[key])}.")
    headers = ["Test set", "P", "R", *UNER_LABELS, "Multi\ngold", "95%", "Multi\nraw", "Mono\ngold", "Mono\nraw"]
    headers += [label.replace(", ", "\n") for label in PUBLISHED_TITLES.values()]
    return Table(headers, rows, totals, [*notes, *filter(None, [summary["caveat"]])])


def _build_summary_row(name: str, multilingual: Record, monolingual: Record | None, published: dict[str, float]) -> Row:
    report = multilingual["words"]
    details = [report["micro"]["p"], report["micro"]["r"], *(report["per_tag"][label]["f"] for label in UNER_LABELS)]
    first, *others = (
        scores[view]["micro"]["f"] if scores and scores[view] else None
        for scores in (multilingual, monolingual)
        for view in _VIEWS
    )
    return [
        name,
        *map(format_percent, [*details, first]),
        format_interval(report["intervals"].get("micro")),
        *map(format_percent, [*others, *map(published.get, PUBLISHED_TITLES)]),
    ]


def build_benchmark_table(scores: Record) -> Table:
    rows = [
        [
            name,
            *(format_percent(reports["words"]["micro"][key]) for key in "prf"),
            format_interval(reports["words"]["intervals"].get("micro")),
            format_percent(reports["raw"] and reports["raw"]["micro"]["f"]),
        ]
        for name, reports in (*scores["sets"].items(), ("pooled", scores["pooled"]))
    ]
    means = [
        [
            f"{name} mean",
            "",
            "",
            format_percent(mean["words"]),
            format_interval(mean["intervals"].get("words")),
            format_percent(mean["raw"]),
        ]
        for name, mean in scores["means"].items()
    ]
    notes = [
        "P, R and the 95% interval are on gold tokens.",
        *_format_training_notes({"The model": scores["trained_on"]}),
    ]
    headers = ["Test set", "P", "R", "F1\ngold", "95%", "F1\nraw"]
    return Table(headers, rows[:-1], [rows[-1], *means], [*notes, *filter(None, [scores["caveat"]])], scores["model"])


def build_seed_table(summary: Record) -> Table:
    def format_statistics(system: str, name: str, view: str) -> str:
        statistics = summary[system].get(name, {}).get(view)
        if not statistics or (system, name) == ("per_language", "pooled"):  # it pools fewer sets
            return "-"
        return f"{format_percent(statistics['mean'])} ± {format_percent(statistics['stdev'])}"

    rows = [
        [name, *(format_statistics(system, name, view) for system in ("joint", "per_language") for view in _VIEWS)]
        for name in summary["joint"]
    ]
    notes = [
        f"Mean F1 and sample standard deviation over the seeds {', '.join(map(str, summary['seeds']))}.",
        *_format_training_notes(summary["trained_on"]),
        *filter(None, [summary["caveat"]]),
    ]
    set_count = list(summary["joint"]).index("pooled")
    return Table(
        ["Test set", "Multi\ngold", "Multi\nraw", "Mono\ngold", "Mono\nraw"], rows[:set_count], rows[set_count:], notes
    )


def build_transfer_tables(matrix: Record) -> list[Table]:
    scores = matrix["scores"]
    test_sets = list(scores["all"])
    micro_rows = [[name, *(format_percent(row[name]["micro"]["f"]) for row in scores.values())] for name in test_sets]
    per_tag_rows = [
        [
            f"{source} to {name}",
            *(
                cell
                for tag in (*UNER_LABELS, "micro")
                for cell in (format_percent(measured[tag]["f"]), format_percent(published.get(tag)))
            ),
            format_interval(measured["micro"]["interval"]),
        ]
        for name in test_sets
        for source, published in matrix["published"][name].items()
        if (measured := scores.get(source, {}).get(name))
    ]
    steps = ", ".join(f"{row} {count:,}" for row, count in matrix["steps"].items())
    training_notes = [
        "A model named after a corpus was trained on that corpus only.",
        *_format_training_notes({'"all"': matrix["trained_on"]["all"]}),
    ]
    notes = ["F1 on gold tokens, with one column per model.", *training_notes, f"Training steps: {steps}."]
    tables = [Table(["Test set", *(row.replace("_", "\n") for row in scores)], micro_rows, notes=notes)]
    if per_tag_rows:
        headers = ["Transfer", *(cell for tag in (*UNER_LABELS, "F1") for cell in (tag, "Paper")), "95%"]
        tables.append(Table(headers, per_tag_rows, notes=["Paper: Table 6.", *training_notes]))
    return tables


def build_comparison_table(comparisons: Record) -> Table:
    rows, trained_on = [], {}
    for name, comparison in comparisons.items():
        for index, system in enumerate(comparison["systems"]):
            title = f"{name} {system['name']}".strip()
            trained_on[title if index else system["name"]] = system.get("trained_on", ())
            score_cells = [format_percent(system["micro"]["f"]), format_interval(system["intervals"].get("micro"))]
            test = comparison["test"] if index else None
            test_cells = (
                [f"{100 * test['difference']:+.1f}", format_interval(test["interval"]), f"{test['p_value']:.4f}"]
                if test
                else [""] * 3
            )
            rows.append([title, *score_cells, *map(str, system["errors"].values()), *test_cells])
    headers = ["System", "F1", "95%", "Missed", "Spurious", "Wrong\ntype", "Wrong\nboundary", "Gain", "95%", "p"]
    notes = _format_training_notes(trained_on)
    if any(comparison["test"] for comparison in comparisons.values()):
        notes.insert(0, "Gain: this system's F1 minus that of the row above. p: two-sided paired permutation test.")
    return Table(headers, rows, notes=notes)


def _format_training_notes(trained_on: Mapping[str, Sequence[str]]) -> list[str]:
    return [f"{model} was trained on: {', '.join(corpora)}." for model, corpora in trained_on.items() if corpora]
