"""The papers' analyses. Without files, each runs on the fetched corpora and saves its result for the report."""

from itertools import zip_longest
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from uner.cli.options import DEFAULT_WORK_DIRECTORY, EncodingOption, JsonOption, SizeOption, WorkOption
from uner.cli.printing import print_result
from uner.reporting import corpus_tables
from uner.reporting.tables import build_comparison_table
from uner.workflow.size import resolve_model_size
from uner.workflow.workspace import Workspace

ByPositionOption = Annotated[bool, Option("--by-position", help="Pair the files' sentences by their order.")]


def print_statistics(
    files: Annotated[list[Path] | None, Argument(help="Annotated files. Default: the fetched corpora.")] = None,
    encoding: EncodingOption = "utf-8",
    work_directory: WorkOption = DEFAULT_WORK_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Count sentences, words, entities and labels, and compare them with the paper."""
    from uner.analysis.stats import compute_corpus_stats, group_by_corpus
    from uner.workflow import analyses

    result = (
        compute_corpus_stats(group_by_corpus(files), encoding=encoding)
        if files
        else analyses.run_stats(Workspace(work_directory))
    )
    print_result(result, corpus_tables.build_stats_tables(result), as_json)


def print_agreement(
    files: Annotated[list[Path] | None, Argument(help="Two annotations. Default: zh_gsd and zh_gsdsimp.")] = None,
    by_position: ByPositionOption = False,
    merge: Annotated[Path | None, Option(help="Write each document from the file with more entities in it.")] = None,
    encoding: EncodingOption = "utf-8",
    work_directory: WorkOption = DEFAULT_WORK_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Measure the agreement between two annotations of one text, and list where they differ."""
    from uner.analysis.agreement import AnnotationPair
    from uner.workflow import analyses

    if not files and not merge:
        result = analyses.run_agreement(Workspace(work_directory))
        return print_result(result, corpus_tables.build_agreement_tables(result), as_json)
    first, second = _require_two_files(files, "two annotated files")
    annotations = AnnotationPair(first, second, by_position=by_position, encoding=encoding)
    if merge:
        annotations.write_merged(merge)
    result = annotations.compute_agreement()
    for disagreement in () if as_json else result["disagreements"]:
        first_spans, second_spans = (
            ", ".join(f"{span['text']!r} {span['label']}" for span in disagreement[side]) or "nothing"
            for side in ("first", "second")
        )
        print(f"{first}:{disagreement['line']}: {first_spans} against {second_spans}")
    print_result(result, corpus_tables.build_agreement_tables({"": result}), as_json)


def print_propn_overlap(
    files: Annotated[list[Path] | None, Argument(help="An annotated file and its treebank. Default: all.")] = None,
    encoding: EncodingOption = "utf-8",
    work_directory: WorkOption = DEFAULT_WORK_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Measure the overlap of entity words with a treebank's proper nouns."""
    from uner.analysis.propn import add_published_overlap, compute_propn_overlap
    from uner.workflow import analyses

    if files:
        labels, treebank = _require_two_files(files, "an annotated file and its treebank")
        result = compute_propn_overlap(labels, treebank, encoding=encoding)
        sets = {labels.name: add_published_overlap(result, labels)}
    else:
        result = sets = analyses.run_propn_overlap(Workspace(work_directory))
    print_result(result, corpus_tables.build_propn_tables(sets), as_json)


def print_parallel_agreement(
    files: Annotated[list[Path] | None, Argument(help="Translations of one text. Default: the PUD sets.")] = None,
    treebank: Annotated[list[Path] | None, Option(help="Each file's treebank, in order, for its sentence ids.")] = None,
    by_position: ByPositionOption = False,
    encoding: EncodingOption = "utf-8",
    work_directory: WorkOption = DEFAULT_WORK_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Measure how often translations have the same number and types of entities."""
    from uner.analysis.parallel import compute_parallel_agreement
    from uner.workflow import analyses

    if treebank and len(treebank) != len(files or ()):
        raise BadParameter("Pass one for each file.", param_hint="--treebank")
    if files:
        names = [file.stem for file in files] if len({file.stem for file in files}) == len(files) else map(str, files)
        corpora = zip(names, zip_longest(files, treebank or []), strict=True)
        result = compute_parallel_agreement(dict(corpora), by_position=by_position, encoding=encoding)
    else:
        result = analyses.run_parallel_agreement(Workspace(work_directory))
    print_result(result, corpus_tables.build_parallel_tables(result), as_json)


def print_comparison(
    files: Annotated[
        list[Path] | None, Argument(help="The gold file, and one or two systems'. Default: the workflow's models.")
    ] = None,
    encoding: EncodingOption = "utf-8",
    size: SizeOption = "auto",
    work_directory: WorkOption = DEFAULT_WORK_DIRECTORY,
    as_json: JsonOption = False,
) -> None:
    """Classify a system's errors, and test the significance of a second system's difference."""
    from uner.analysis.compare import compare_systems
    from uner.workflow import analyses

    if files and len(files) not in (2, 3):
        raise BadParameter("Pass the gold file, and one or two files of predictions.")
    if files:
        result = compare_systems(files[0], [(str(path), path) for path in files[1:]], encoding=encoding)
    else:
        workspace = Workspace(work_directory)
        result = analyses.run_comparisons(workspace, resolve_model_size(size, workspace))
    print_result(result, [build_comparison_table({"": result} if files else result)], as_json)


def _require_two_files(files: list[Path] | None, description: str) -> list[Path]:
    if not files or len(files) != 2:
        raise BadParameter(f"Pass {description}.")
    return files
