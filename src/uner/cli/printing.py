"""Console output: log messages, and results as JSON or tables."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, redirect_stdout

from tqdm import tqdm

from uner.reporting.tables import Table


class _ConsoleHandler(logging.Handler):
    """Looks up the stream for each message, so that `redirect_stdout` applies. Progress bars are redrawn."""

    def emit(self, record: logging.LogRecord) -> None:
        stream = sys.stderr if record.levelno >= logging.WARNING else sys.stdout
        tqdm.write(self.format(record), file=stream)
        stream.flush()


@contextmanager
def log_to_console() -> Iterator[None]:
    """Write the `uner` logger's INFO messages to stdout, and WARNING and above to stderr."""
    logger, handler = logging.getLogger("uner"), _ConsoleHandler()
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # a dependency may add a root handler, which would repeat each message
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate


def redirect_progress_to_stderr(as_json: bool) -> AbstractContextManager[object]:
    """If `as_json`, reserve stdout for the JSON result."""
    return redirect_stdout(sys.stderr if as_json else sys.stdout)


def print_result(result: Mapping[str, object], tables: Iterable[Table], as_json: bool) -> None:
    if as_json:
        print(json.dumps(result, indent=1))
        return
    import rich.box
    import rich.console
    import rich.table

    console = rich.console.Console(width=400, markup=False, emoji=False)  # wide enough to truncate no number
    for table in tables:
        first_header, *other_headers = table.headers
        columns = (rich.table.Column(header, justify="right") for header in other_headers)
        rich_table = rich.table.Table(first_header, *columns, box=rich.box.HORIZONTALS, padding=(0, 0, 0, 1))
        for section in (table.rows, table.totals):
            for row in section:
                rich_table.add_row(*row)
            rich_table.add_section()
        if table.title:
            print(table.title)
        console.print(rich_table)
        for note in table.notes:
            print(note)
