"""The report on a user's gold and predicted files."""

from collections import Counter
from pathlib import Path

from uner.evaluation.error_types import ERROR_TYPES
from uner.evaluation.files import read_aligned, score_sentences
from uner.reporting.report import render_page
from uner.reporting.span_errors import collect_span_errors
from uner.reporting.tables import Table, build_score_table
from uner.storage import StrPath, check_output_path, write_atomically


def write_file_report(gold_path: StrPath, predicted_path: StrPath, output: StrPath, *, encoding: str = "utf-8") -> None:
    """Write an HTML page with the scores and every span error."""
    gold_file, predicted_file = paths = Path(gold_path), Path(predicted_path)
    check_output_path(Path(output), paths)
    gold, predicted = read_aligned(*paths, encoding=encoding)
    scores = score_sentences(gold, predicted)
    errors = [{"set": gold_file.name, **error} for error in collect_span_errors(gold, predicted)]
    counts = Counter(error["kind"] for error in errors)
    error_table = Table(["Error type", "Count"], [[kind, str(counts[kind])] for kind in ERROR_TYPES])
    page = render_page(
        f"{predicted_file.name} against {gold_file.name}",
        [("Scores", {}, [build_score_table(scores), error_table])],
        errors,
        error_source=predicted_file.name,
        filters={"tag": scores["per_tag"]},
    )
    with write_atomically(Path(output)) as partial:
        partial.write_bytes(page.encode(errors="backslashreplace"))
