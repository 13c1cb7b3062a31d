"""The `uner tag` command."""

import sys
from pathlib import Path
from typing import Annotated, Any

from tqdm import tqdm
from typer import Argument, BadParameter, Option

from uner.cli.options import DEFAULT_MODEL, EncodingOption, ModelOption
from uner.data.textfile import STDIN
from uner.errors import UnerError
from uner.inference.inputs import resolve_inputs
from uner.inference.records import InputFormat, OutputFormat, Quoting, SplitUnit, TaggingOptions

RAY_PART_SIZE = 2000


class _DelayedProgressBar(tqdm):
    """Logging a message refreshes every bar, even before its `delay` has elapsed."""

    def refresh(self, *args: Any, **kwargs: Any) -> None:
        if not self.disable and self.format_dict["elapsed"] >= self.delay:
            super().refresh(*args, **kwargs)


def tag_texts(
    inputs: Annotated[
        list[str] | None, Argument(help="Texts, files or directories. Default, or -: standard input.")
    ] = None,
    texts: Annotated[list[str] | None, Option("--text", help="A literal text, never a path. Repeatable.")] = None,
    model: ModelOption = DEFAULT_MODEL,
    output: Annotated[Path | None, Option("--output", "-o", help="Default: standard output.")] = None,
    output_format: Annotated[
        OutputFormat | None,
        Option("--format", help="Default: the suffix of --output, or else terminal on a TTY and jsonl elsewhere."),
    ] = None,
    threshold: Annotated[float, Option(min=0, max=1, help="The minimum score of an entity.")] = 0.0,
    input_format: Annotated[InputFormat | None, Option(help="Default: each file's suffix, or text.")] = None,
    split: Annotated[
        SplitUnit | None, Option(help="The record unit of plain text. Default: file, or line for standard input.")
    ] = None,
    quoting: Annotated[
        Quoting | None, Option(help="Whether quotation marks enclose CSV and TSV cells (csv) or are literal (none).")
    ] = None,
    text_field: Annotated[str, Option(help="The field or column that contains the text.")] = "text",
    entities_field: Annotated[str, Option(help="The field or column to add.")] = "entities",
    encoding: EncodingOption = "utf-8",
    part_size: Annotated[int | None, Option(min=1, help="Write a directory of files with N records each.")] = None,
    ray: Annotated[bool, Option("--ray", help="Start a local Ray cluster and tag on it.")] = False,
    ray_address: Annotated[str, Option(help="Tag on the Ray cluster at this address.")] = "",
    worker_count: Annotated[
        int, Option("--workers", min=0, help="The number of Ray workers. Default: one per GPU, or else per CPU.")
    ] = 0,
) -> None:
    """Find the entities in texts, files and directories."""
    uses_ray = ray or bool(ray_address)
    part_size = part_size or (RAY_PART_SIZE if uses_ray else None)
    is_terminal_output = not output and sys.stdout.isatty()
    output_format = output_format or ("terminal" if is_terminal_output else None)
    if worker_count and not uses_ray:
        raise BadParameter("It requires --ray or --ray-address.", param_hint="--workers")
    resolved_inputs = [*resolve_inputs(inputs or [], output), *(texts or [])] or [STDIN]
    options = TaggingOptions(
        text_field, entities_field, input_format, split, quoting, encoding, output_format, part_size, threshold
    )

    from uner.inference.ray_executor import RayOptions
    from uner.inference.tag import tag_inputs

    with _DelayedProgressBar(unit=" records", delay=2, mininterval=1, disable=is_terminal_output) as progress_bar:
        result = tag_inputs(
            resolved_inputs,
            output or sys.stdout.buffer,
            model,
            options,
            ray_options=RayOptions(ray_address or "local", worker_count) if uses_ray else None,
            progress_callback=progress_bar.update,
        )
    if result.error_count:
        raise UnerError(f"Errors in the input: {result.error_count:,}. All other records were tagged and written.")
