"""Tags a collection: reads the inputs, predicts, and writes a file, a directory of parts or a stream."""

import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

from uner.data.textfile import STDIN
from uner.errors import LineError, UnerError
from uner.inference import stream
from uner.inference.checkpoint import open_checkpoint, predict_with_journal, select_journal
from uner.inference.inputs import Input, expand_directories
from uner.inference.ray_executor import RayOptions, predict_on_ray
from uner.inference.readers import read_records
from uner.inference.records import InputRecord, TaggedBatch, TaggedRecord, TaggingOptions, filter_entities
from uner.inference.writers import BINARY_FORMATS, RecordWriter
from uner.pipelines import find_pipeline
from uner.storage import StrPath, check_output_path, write_atomically

FILE_FORMATS = ("jsonl", "csv", "parquet", "iob2", "spacy", "html")

logger = logging.getLogger(__name__)


@dataclass
class TaggingResult:
    record_count: int = 0  # records that were tagged
    error_count: int = 0  # records or files that were logged as invalid and skipped

    def report_error(self, error: LineError) -> None:
        self.error_count += 1
        logger.warning(error)


def tag_inputs(
    inputs: Sequence[Input],
    output: StrPath | BinaryIO,
    model: StrPath,
    options: TaggingOptions | None = None,
    *,
    ray_options: RayOptions | None = None,
    progress_callback: Callable[[int], object] = lambda record_count: None,
) -> TaggingResult:
    """Tag the records of `inputs` with `model`, an installed pipeline's name or a model directory.

    A str in `inputs` is a literal text, and a Path is a file or a directory.
    A path `output` is locked and replaced atomically, and an interrupted run resumes from its checkpoint.
    `progress_callback` receives each batch's size.
    """
    model, options, inputs = str(model), options or TaggingOptions(), expand_directories(inputs)
    output = Path(output) if isinstance(output, str | os.PathLike) else output
    if not options.output_format:
        options = replace(options, output_format=_infer_output_format(output, is_directory=bool(options.part_size)))
    model_directory, result = find_pipeline(model), TaggingResult()
    writer = RecordWriter(model, options, result.report_error)
    predict: Any = partial(stream.predict_locally, model=model)
    if not isinstance(output, Path) and (ray_options or options.part_size or options.output_format in BINARY_FORMATS):
        raise UnerError("Parts, Ray, Parquet and DocBins require an output path. Pass --output.")

    def flatten_batches(batches: Iterator[TaggedBatch]) -> Iterator[TaggedRecord]:
        for batch, prediction in batches:
            for record, entities in zip(batch, prediction, strict=True):
                yield record, filter_entities(entities, options.threshold)
            if not isinstance(output, Path):
                output.flush()
            result.record_count += len(batch)
            progress_callback(len(batch))

    with ExitStack() as stack:
        if isinstance(output, Path):
            _check_output(output, inputs, is_directory=bool(options.part_size))
            checkpoint = stack.enter_context(open_checkpoint(output))
            if ray_options:
                predict = partial(
                    predict_on_ray, model=model, options=ray_options, spool_directory=checkpoint / "spool"
                )
            journal = select_journal(checkpoint, inputs, model_directory, options)
            predict = partial(predict_with_journal, predict=predict, journal=journal)
        batches = _read_batches(inputs, options, result)
        first_batch = next(batches, None)
        if not first_batch and (result.error_count or (isinstance(output, Path) and output.exists())):
            raise UnerError("The input has no valid record, so nothing was written.")
        # Closing the predictor shuts Ray down and closes the journal before the lock is released.
        tagged_batches = stack.enter_context(closing(predict(chain([first_batch], batches)))) if first_batch else []
        records = flatten_batches(iter(tagged_batches))
        if isinstance(output, Path):
            _write_output(records, output, writer)
        else:
            output.writelines(writer.encode_lines(records))
            output.flush()
    return result


def _infer_output_format(output: Path | BinaryIO, *, is_directory: bool) -> str:
    if not isinstance(output, Path):
        return "jsonl"
    suffix = output.suffix.lower().removeprefix(".")
    if suffix not in FILE_FORMATS and not is_directory:
        raise UnerError(f"--output {output} must have one of the suffixes {', '.join(FILE_FORMATS)}. Or pass --format.")
    return suffix if suffix in FILE_FORMATS else "jsonl"


def _read_batches(
    inputs: Sequence[Input], options: TaggingOptions, result: TaggingResult
) -> Iterator[list[InputRecord]]:
    is_interactive = STDIN in inputs and sys.stdin.isatty()
    records = read_records(inputs, options, result.report_error)
    return stream.batch_records(records, 1 if is_interactive else stream.BATCH_RECORDS)


def _check_output(output: Path, inputs: Sequence[Input], *, is_directory: bool) -> None:
    paths = [Path("/dev/stdin") if path == STDIN else path for path in inputs if isinstance(path, Path)]
    check_output_path(output, paths)
    if not output.exists():
        return
    if is_directory and not (output.is_dir() and all(path.name.startswith("part-") for path in output.iterdir())):
        raise UnerError(f"--output {output} exists and is not a directory of parts. Pass a new or empty directory.")
    if not is_directory and not output.is_file():
        raise UnerError(f"--output {output} is not a regular file. Pass --part-size to write a directory.")


def _write_output(records: Iterator[TaggedRecord], output: Path, writer: RecordWriter) -> None:
    part_size, suffix = writer.options.part_size, writer.options.output_format
    with write_atomically(output) as path:
        if not part_size:
            writer.write_file(records, path)
            return
        path.mkdir()
        for index, first in enumerate(records):
            writer.write_file(chain([first], islice(records, part_size - 1)), path / f"part-{index:06}.{suffix}")
