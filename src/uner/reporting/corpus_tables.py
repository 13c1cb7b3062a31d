"""Formats the analyses that need no trained model as tables."""

from uner.formatting import format_interval, format_percent
from uner.reporting.tables import Table, build_score_table
from uner.runtime.metrics import UNER_LABELS
from uner.storage import Record

_COUNT_KEYS = ("sentences", "words", "entities")


def collect_labels(distributions: list[dict[str, float]]) -> list[str]:
    """Return UNER's labels, then any others in sorted order."""
    return [*UNER_LABELS, *sorted({label for distribution in distributions for label in distribution} - {*UNER_LABELS})]


def build_stats_tables(stats: Record) -> list[Table]:
    def format_count(split: Record, name: str) -> str:
        difference = (split["difference"] or {}).get(name)
        return f"{split[name]:,}" + (f" ({difference:+,})" if difference else "")

    labels = collect_labels([corpus["shares"] for corpus in stats.values()])
    size_rows = [
        [
            f"{name} {split_name}",
            *(format_count(split, key) for key in _COUNT_KEYS),
            *(format_percent(split["shares"].get(tag, 0)) for tag in labels),
        ]
        for name, corpus in stats.items()
        for split_name, split in corpus["splits"].items()
    ]
    distribution_rows = [
        [name, *(format_percent(side.get(tag, 0)) for tag in UNER_LABELS for side in (corpus["shares"], paper))]
        for name, corpus in stats.items()
        if (paper := corpus["published_shares"])
    ]
    note = "In brackets: the difference from Table 1 of the paper, which counts B- tags. Labels are in percent."
    headers = ["Corpus", *(cell for tag in UNER_LABELS for cell in (tag, "Paper"))]
    return [
        Table(["File", *map(str.title, _COUNT_KEYS), *labels], size_rows, notes=[note]),
        *[Table(headers, distribution_rows, notes=["Label distributions over all splits. Paper: Table 5."])]
        * bool(distribution_rows),
    ]


def build_agreement_tables(agreements: Record) -> list[Table]:
    tables = []
    for result in agreements.values():
        documents, confusions = result["documents"], result["confusions"]
        title = (
            f"{' and '.join(result['files'])} share {documents['shared']:,} of {documents['all']:,} documents "
            f"({format_percent(documents['share'])}%)."
        )
        tags = [*result["per_tag"], "O"]
        rows = [[row, *(str(confusions.get(row, {}).get(column, 0)) for column in tags)] for row in tags]
        boundary_count = sum(error["kind"] == "wrong boundary" for error in result["disagreements"])
        notes = [f"Rows are the first file's tags. Boundary disagreements, not in the table: {boundary_count:,}."]
        if paper := result["published"]:
            figures = ", ".join(f"{name} {format_percent(score)}" for name, score in paper.items())
            notes.append(f"The paper's two annotators, in Table 2: {figures}%.")
        tables += [build_score_table(result, title), Table(["Confusions", *tags], rows, notes=notes)]
    return tables


def build_propn_tables(sets: Record) -> list[Table]:
    rows, different = [], []
    for name, measured in sets.items():
        paper = measured.get("published") or {}
        rows.append(
            [name, *map(format_percent, (measured["p"], paper.get("p"), measured["r"], measured["f"], paper.get("f")))]
        )
        if any(abs((measured[key] or 0) - published) > 0.001 for key, published in paper.items()):
            different.append(name)
    notes = ["By word. P: the fraction of entity words that are PROPN. R: the fraction of PROPN words in an entity."]
    if different:
        notes.append(f"More than 0.1 from Table 3 or 4 of the paper: {', '.join(different)}.")
    return [Table(["Set", "P", "Paper", "R", "F1", "Paper"], rows, notes=notes)]


def build_parallel_tables(result: Record) -> list[Table]:
    if not result:
        return []
    names, labels = list(result["shares"]), collect_labels([*result["shares"].values()])
    distribution_rows = [
        [name, *(format_percent(distribution.get(tag, 0)) for tag in labels)]
        for name, distribution in result["shares"].items()
    ]
    tables = [Table(["Label distribution", *labels], distribution_rows)]
    min_sentence_count = min(count for row in result["sentences"].values() for count in row.values())
    for key, title in (("number", "Same number"), ("types", "Same types")):
        rows = [[name, *map(format_percent, row.values())] for name, row in result[key].items()]
        totals = [
            [label, *map(format_percent, result[mean][key].values())]
            for mean, label in (
                ("with_the_others", "with the others"),
                ("with_the_others_by_position", "paired by position"),
            )
            if mean in result
        ]
        tables.append(
            Table(
                [title, *names], rows, totals, [f"In percent of the shared sentences, {min_sentence_count:,} or more."]
            )
        )
    return tables


def build_annotation_tables(sets: Record) -> list[Table]:
    scores, counts = [], []
    for name, result in sets.items():
        if report := result["scores"]:
            human = result["human_agreement"] or {}
            tags = (format_percent(f1) for tag in UNER_LABELS for f1 in (report["per_tag"][tag]["f"], human.get(tag)))
            scores.append(
                [name, format_percent(report["micro"]["f"]), format_interval(report["intervals"].get("micro")), *tags]
            )
        sizes = (f"{result[key]:,}" for key in ("sentences", "failed", "mentions", "unmapped"))
        label_cells = (
            f"{count['model']:,} ({count['model'] - count['corpus']:+,})" for count in result["counts"].values()
        )
        counts.append([name, *sizes, *label_cells])
    first = next(iter(sets.values()))
    title = f"Model-labelled by {first['model']}, with the guidelines of {first['guidelines']}."
    notes = ["In brackets: how many more entities the model marked than the corpus has."]
    headers = ["Set", "F1", "95%", *(cell for tag in UNER_LABELS for cell in (tag, "Human"))]
    note = "Failed sentences are not scored. Human: the agreement of two annotators, in Table 2 of the paper."
    return [
        Table(["Set", "Sentences", "Failed", "Mentions", "Unmapped", *UNER_LABELS], counts, notes=notes, title=title),
        *[Table(headers, scores, notes=[note])] * bool(scores),
    ]
