"""Training a model on a user's files."""

import json
import re
import shutil
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from confection import Config

from uner.data.docbin import write_docbin
from uner.data.holdout import split_train_dev
from uner.data.reader import read_annotated
from uner.data.sentence import Sentence, count_labels
from uner.errors import UnerError
from uner.integrity import RUN_METADATA_FILE, list_component_files
from uner.pipelines import find_pipeline
from uner.schemas import RunMetadata
from uner.storage import Record, StrPath, check_output_path, compute_fingerprint, hash_file, write_record
from uner.training.job import TrainingJob
from uner.training.labels import filter_entities, resolve_labels
from uner.workflow.catalogue import LANGUAGE_CODE
from uner.workflow.config import load_config
from uner.workflow.retention import RetentionPlan, compare_models, log_comparison, write_model_labelled_docbins
from uner.workflow.size import resolve_model_size
from uner.workflow.staleness import lock_training_directory, train_if_stale
from uner.workflow.workspace import MULTILINGUAL, Workspace


def train_from_files(
    files: Sequence[StrPath],
    output_directory: StrPath,
    *,
    dev_files: Sequence[StrPath] = (),
    source_model: StrPath | None = None,
    labels: Sequence[str] | None = None,
    rehearsal: bool = True,
    size: str = "auto",
    overrides: Mapping[str, Any] | None = None,
    language: str = MULTILINGUAL,
    encoding: str = "utf-8",
    overwrite: bool = False,
) -> RunMetadata:
    """Fine-tune `source_model`, an installed pipeline or a model directory, or else the encoder of `size`.

    The model predicts `labels`, by default those of `files` and of `source_model`. `source_model` labels those that
    the files lack and, with `rehearsal`, general text that is added to the training data.
    Without `dev_files`, dev sentences are held out. `overrides` maps dotted config keys to values.
    `overwrite` allows replacing a model or checkpoint that was trained with other inputs.
    """
    if not re.fullmatch(LANGUAGE_CODE, language):
        raise UnerError(f"--lang must be 2 to 8 lower-case letters, such as de, got {language!r}.")
    paths = {"train": [*map(Path, files)], "dev": [*map(Path, dev_files)]}
    model = Path(output_directory).resolve()
    _check_model_directory(model, [*paths["train"], *paths["dev"]])
    size = resolve_model_size(size, Workspace())
    config = load_config(size, dict(overrides or {}))
    parent = find_pipeline(str(source_model)) if source_model else None
    if parent:
        encoder = Config().from_disk(parent / "config.cfg")["components"]["ner"]["model"]
        if "name" not in encoder:
            raise UnerError(f"--from {source_model} is a lite pipeline, which cannot be trained. Pass the full one.")
        config["components"]["ner"]["model"].update(name=encoder["name"], layers=encoder["layers"])
    sentences = {
        split: [sentence for path in paths[split] for sentence in read_annotated(path, encoding=encoding)]
        for split in paths
    }
    plan = _plan_labels(sentences, labels, source_labels=_read_labels(parent) if parent else set())
    general = plan.select_general_text(held_out=False) if rehearsal else []
    temporary_directory = model.with_name(f".{model.name}.training")
    with lock_training_directory(temporary_directory):
        docbins = {part: temporary_directory / f"{language}_{part}.spacy" for part in (*paths, "rehearsal")}
        # The fingerprint covers the inputs of model-labelling and not its output, which depends on the device.
        data: dict[str, Record] = {}
        for split in paths:
            write_docbin(docbins[split], plan.gold[split])
            digest = hash_file(docbins[split])
            if missing_labels := plan.missing_labels[split]:
                digest = compute_fingerprint(digest, sorted(missing_labels))
            data[split] = {", ".join(path.name for path in paths[split]) or "held out": {"docbin": digest}}
        languages = {split: {docbins[split]: language} for split in paths}
        if general:
            data["train"]["general text"] = {"docbin": compute_fingerprint([sentence.text for sentence in general])}
            languages["train"][docbins["rehearsal"]] = MULTILINGUAL
        sources = [
            {"name": path.name, "author": None, "license": None, "sha256": hash_file(path)} for path in paths["train"]
        ]
        job = TrainingJob(
            language=language,
            size=size,
            recipe="own" if parent else "fresh",
            docbins=languages,
            data=data,
            credits={"sources": sources},
            parent=parent,
            model=model,
            checkpoint=temporary_directory / "checkpoint.safetensors",
            labels=tuple(sorted(plan.retained_labels | plan.new_labels)),
            # The source model cannot predict a new label, and has a perfect score on the dev entities that it labelled.
            may_keep_initial_weights=not (plan.new_labels or plan.missing_labels["dev"]),
        )
        prepare_data = partial(write_model_labelled_docbins, plan, parent, docbins, general) if parent else None
        try:
            run = train_if_stale(job, config, overwrite=overwrite, prepare_data=prepare_data)
            if parent:
                if "comparison" not in run:
                    run["comparison"] = compare_models(plan, parent, model)
                    write_record(model / RUN_METADATA_FILE, run)
                log_comparison(run["comparison"])
            return run
        finally:
            if not job.checkpoint.exists():  # it may be another run's, even if this model is up to date
                shutil.rmtree(temporary_directory, ignore_errors=True)


def _plan_labels(
    sentences: dict[str, list[Sentence]], labels: Sequence[str] | None, *, source_labels: set[str]
) -> RetentionPlan:
    """Remove the entities that are not of `labels`, and hold out dev sentences if there are none."""
    annotated_labels = {"train": set(count_labels(sentences["train"]))}
    annotated_labels["dev"] = annotated_labels["train"].union(count_labels(sentences["dev"]))
    model_labels = resolve_labels(labels, annotated_labels["train"] | source_labels)
    if labels:
        sentences = {split: filter_entities(sentences[split], labels) for split in sentences}
    if not sentences["dev"]:
        train, dev = split_train_dev(sentences["train"], "The training data")
        sentences = {"train": train, "dev": dev}
    for split, hint in (("train", "a training file"), ("dev", "a --dev file")):
        if not count_labels(sentences[split]):
            raise UnerError(
                f"The {split} sentences contain no entities of the model's labels. Pass {hint} that has some."
            )
    retained_labels = model_labels & source_labels
    missing_labels = {split: retained_labels - annotated_labels[split] for split in sentences}
    return RetentionPlan(retained_labels, model_labels - source_labels, missing_labels, sentences)


def _read_labels(model_directory: Path) -> set[str]:
    settings_file, *_ = list_component_files(model_directory)
    return set(json.loads(settings_file.read_bytes())["labels"])


def _check_model_directory(model: Path, inputs: list[Path]) -> None:
    check_output_path(model, [*inputs, Path()])
    if model.exists() and not (model / RUN_METADATA_FILE).exists() and (model.is_file() or any(model.iterdir())):
        raise UnerError(
            f"--output {model} exists and contains no {RUN_METADATA_FILE}. "
            "Pass a new or empty directory, or a uner model directory."
        )
