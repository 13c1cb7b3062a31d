"""The records and options that the readers, predictors and writers exchange."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

from uner.errors import LineError, UnerError

if TYPE_CHECKING:
    import pyarrow as pa

MAX_TEXT_CHARACTERS = 1_000_000  # spaCy's default `max_length`

type ErrorHandler = Callable[[LineError], None]
InputFormat = Literal["text", "jsonl", "csv", "parquet"]
SplitUnit = Literal["file", "paragraph", "line"]
Quoting = Literal["csv", "none"]
OutputFormat = Literal["jsonl", "csv", "parquet", "iob2", "spacy", "html", "terminal"]


@dataclass(frozen=True, slots=True)
class ArrowRow:
    """A Parquet row, left in its batch so that Parquet output preserves types, categories and metadata."""

    batch: pa.RecordBatch
    index: int


type Fields = dict[str, Any] | ArrowRow
type NumberedFields = Iterator[tuple[int, Fields]]  # with the 1-based line or row number


@dataclass(frozen=True, slots=True)
class InputRecord:
    source: str
    line_number: int
    text: str  # "" for null
    fields: Fields  # includes the text field

    @property
    def source_location(self) -> str:
        return f"{self.source}:{self.line_number}"


class PredictedEntity(NamedTuple):
    start: int  # character offsets
    end: int
    label: str
    score: float | None


def filter_entities(entities: list[PredictedEntity], threshold: float) -> list[PredictedEntity]:
    """An entity without a score, such as one from a rule, is retained."""
    return [entity for entity in entities if entity.score is None or entity.score >= threshold]


type BatchPrediction = list[list[PredictedEntity]]  # the entities of each record
type TaggedBatch = tuple[list[InputRecord], BatchPrediction]
type TaggedRecord = tuple[InputRecord, list[PredictedEntity]]


@dataclass(frozen=True)
class TaggingOptions:
    """None selects the default for each file, by its suffix."""

    text_field: str = "text"
    entities_field: str = "entities"
    input_format: InputFormat | None = None
    split: SplitUnit | None = None
    quoting: Quoting | None = None
    encoding: str = "utf-8"
    output_format: str | None = None
    part_size: int | None = None  # if set, the output is a directory of files with this many records each
    threshold: float = 0.0  # the minimum score of an entity

    def __post_init__(self) -> None:
        if not 0 <= self.threshold <= 1:
            raise UnerError(f"threshold must be in [0, 1], got {self.threshold}.")
        if self.output_format and self.output_format not in (formats := get_args(OutputFormat)):
            raise UnerError(f"output_format must be one of {', '.join(formats)}, got {self.output_format!r}.")
