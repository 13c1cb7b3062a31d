"""Types of the stored JSON files and of the API's results. Scores range from 0 to 1.

A NotRequired key is absent from files that an earlier release wrote, unless its comment says otherwise.
"""

from typing import Any, Literal, NotRequired, TypedDict


class FileOrigin(TypedDict):
    repository: str  # empty for a local file
    commit: str
    file: str
    sha256: str  # of the content that was fetched
    pin: Literal["matches", "different", "unpinned"]


class FetchedFile(FileOrigin):
    path: str  # relative to assets/


FetchedCorpus = dict[str, dict[str, FetchedFile]]  # by kind ("labels" or "treebank"), then by split


class CorpusMetadata(TypedDict, total=False):
    language: str
    noncommercial: bool
    trainable: bool
    label_map: dict[str, str]


class FetchManifest(TypedDict):
    """assets/fetched.json"""

    corpora: dict[str, FetchedCorpus]
    optional: list[str]
    metadata: NotRequired[dict[str, CorpusMetadata]]
    texts: NotRequired[dict[str, list[FetchedFile]]]  # the unlabelled texts that were available


class ConvertedSplit(CorpusMetadata):
    """Also contains the counts of `count_sentences`."""

    source: FetchedFile
    uner: str
    sha256: str  # of the DocBin


class ConversionManifest(TypedDict):
    """corpus/docbin/converted.json"""

    corpora: dict[str, dict[str, ConvertedSplit]]  # by corpus, then by split


class EncoderMetadata(TypedDict):
    name: str
    layers: int | None
    revision: NotRequired[str | None]


class Hardware(TypedDict):
    device: str
    name: str
    threads: int
    precision: str


class DevEvaluation(TypedDict):
    step: int
    dev_f: float
    calibration: list[float]  # slope and intercept
    loss: NotRequired[float | None]


class Int8Validation(TypedDict):
    float_f: float
    int8_f: float
    allowed_loss: float
    passed: bool


class ScoreChange(TypedDict):
    """F1 of the source model and of the fine-tuned one, and the size of the data. None if all counts are 0."""

    before: float | None
    after: float | None
    sentences: int
    entities: int


class Comparison(TypedDict):
    dev: dict[str, ScoreChange]  # by annotated label
    retention: ScoreChange | None  # against the source model, on general text; None if no label is retained


class RunMetadata(TypedDict):
    """A model directory's run.json"""

    fingerprint: str
    inputs: NotRequired[dict[str, Any]]  # the values behind `fingerprint`, by dotted name
    language: str
    size: str
    # By corpus: "docbin", its digest, and for a catalogued corpus its FileOrigin. Transfer text has only a FileOrigin.
    train: dict[str, dict[str, str]]
    dev: dict[str, dict[str, str]]
    teacher: str | None
    uner: str
    encoder: EncoderMetadata
    seed: int
    steps: int
    words: int
    seconds: int
    hardware: Hardware
    history: list[DevEvaluation]
    kept_step: int
    int8: Int8Validation | None
    weights: str  # the digest of `files`
    files: NotRequired[dict[str, str]]
    comparison: NotRequired[Comparison]  # from `train_from_files` with a source model


class SpanScores(TypedDict):
    """`p`, `r` and `f` are None if all counts are 0."""

    p: float | None
    r: float | None
    f: float | None
    tp: int
    fp: int
    fn: int


class ScoreReport(TypedDict):
    micro: SpanScores
    per_tag: dict[str, SpanScores]
    intervals: dict[str, list[float] | None]  # 95% bounds of F1, for "micro" and each label
    by_sentence: NotRequired[dict[str, dict[str, int]]]  # in a stored test set's report: bootstrap histograms
    calibration_error: NotRequired[float | None]  # in a raw-text report
    not_in_treebank: NotRequired[dict[str, int]]  # in a raw-text report
    trained_on: NotRequired[list[str]]  # from `evaluate_files`, for a uner model


class SetScores(TypedDict):
    words: ScoreReport  # on gold tokens
    raw: ScoreReport | None  # on the treebank's text
    data: dict[str, FetchedFile]


class ModelScores(TypedDict):
    """metrics/SIZE/LANG/scores.json"""

    fingerprint: str
    run: RunMetadata
    hardware: Hardware
    sets: dict[str, SetScores]
    pooled: dict[str, ScoreReport]  # "words" and "raw"
    calibration_error: float | None


class MacroAverageScores(TypedDict):
    words: float | None
    raw: float | None
    intervals: dict[str, list[float] | None]
    published: dict[str, float | None]


class SystemScores(TypedDict):
    sets: dict[str, SetScores]
    pooled: dict[str, ScoreReport]
    means: dict[str, MacroAverageScores]


class BenchmarkScores(SystemScores):
    model: str
    trained_on: list[str]  # empty unless it is a uner model
    caveat: str


class SeedStatistics(TypedDict):
    mean: float
    stdev: float | None  # the sample standard deviation, or None for one seed
    values: list[float]  # F1, in the order of the seeds


class SeedSummary(TypedDict):
    """metrics/SIZE/seeds.json"""

    size: str
    seeds: list[int]
    caveat: str
    trained_on: dict[str, list[str]]
    joint: dict[str, dict[str, SeedStatistics | None]]  # by test set, "pooled" or "NAME mean", then "words" or "raw"
    per_language: dict[str, dict[str, SeedStatistics | None]]


class AggregateScores(TypedDict):
    caveat: str
    trained_on: NotRequired[dict[str, list[str]]]  # each model's training corpora, by language
    published: dict[str, dict[str, float]]
    joint: SystemScores
    per_language: SystemScores
    calibration_error: dict[str, float | None]


class Summary(AggregateScores):
    """metrics/SIZE/summary.json"""

    size: str
    not_run: list[str]
    different_from_pin: list[str]
