"""Training one model, from its config to its directory."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from confection import Config
from spacy.language import Language
from spacy.util import fix_random_seed, get_lang_class, get_model_meta, load_model_from_config, registry

from uner import __version__
from uner.device import configure_malloc, describe_hardware, select_device
from uner.errors import UnerError
from uner.integrity import RUN_METADATA_FILE, hash_component_files
from uner.runtime.component import get_recognizer
from uner.runtime.torch_backend.losses import Distillation
from uner.storage import compute_fingerprint, write_atomically, write_record
from uner.training.chunks import ChunkSampler
from uner.training.corpus import DevCorpus, TrainCorpus
from uner.training.distillation import Teacher, TeacherOptions, build_transfer_corpora
from uner.training.job import TrainingJob
from uner.training.quantization import quantize_and_validate
from uner.training.recipe import apply_recipe, count_steps, resolve_recipe
from uner.training.saving import prepare_for_saving
from uner.training.settings import check_settings
from uner.training.trainer import Trainer

logger = logging.getLogger(__name__)


def train_model(job: TrainingJob, config: Config, metadata: Mapping[str, Any]) -> None:
    """Train, quantize and save the model. Its run.json has `metadata` and the run's results."""
    configure_malloc()
    recipe = resolve_recipe(config, job.recipe, job.language)
    config = apply_recipe(config, recipe, list(job.data["train"]))
    config["nlp"]["lang"] = _get_spacy_language(job.language)
    for split, languages in job.docbins.items():
        config["paths"][split] = [path.as_posix() for path in languages]
        config["corpora"][split]["languages"] = list(languages.values())
    nlp, corpus, dev_corpus = build_pipeline(
        config, parent=job.parent, keep_labels=job.recipe == "language", extra_labels=job.labels
    )
    recognizer = get_recognizer(nlp)
    teacher_options, transfer_corpora, distillation = TeacherOptions(**config["recipe"]["teacher"]), [], None
    if job.teacher:
        teacher = Teacher(job.teacher, recognizer.labels)
        transfer_corpora = build_transfer_corpora(teacher, teacher_options, corpus.corpora, job.texts)
        del teacher  # frees its device memory
    if transfer_corpora:
        distillation = Distillation(teacher_options.temperature, teacher_options.weight)
    corpora = corpus.corpora + transfer_corpora
    sampler = ChunkSampler(corpora, list(recognizer.labels), corpus.options, recognizer.window_encoder)
    min_label_count = min(corpus.epoch_entity_counts.values())
    step_count = count_steps(recipe, epoch_steps=sampler.epoch_steps, min_label_count=min_label_count)
    nlp.config["training"]["max_steps"] = step_count = _limit_steps(step_count, config["training"]["max_steps"])
    hardware = describe_hardware(recognizer)
    logger.info(
        f"Training the {job.size} {job.language} model on {hardware['device']} ({hardware['name']}, "
        f"{hardware['precision']}): {step_count:,} steps over {', '.join(job.data['train'])}. "
        f"Labels: {', '.join(recognizer.labels)}."
    )
    dev = list(dev_corpus(nlp))
    trainer = Trainer(
        nlp,
        sampler,
        dev,
        checkpoint_path=job.checkpoint,
        fingerprint=metadata["fingerprint"],
        distillation=distillation,
    )
    trainer.train(evaluate_initial_weights=bool(job.parent) and job.may_keep_initial_weights)
    state, best = trainer.state, trainer.state.best
    origin = f"step {best['step']:,}" if best["step"] else "the starting weights"
    dev_entity_count = sum(len(example.reference.ents) for example in dev)
    logger.info(f"Keeping {origin}: dev F1 {100 * best['dev_f']:.2f} on {dev_entity_count:,} entities.")
    options = recognizer.torch_backend.options
    results = {
        "uner": __version__,
        "encoder": {"name": options.name, "layers": options.layers, "revision": options.revision},
        "seed": config["system"]["seed"],
        "steps": state.step,
        "words": state.words,
        "seconds": round(state.seconds),
        "hardware": hardware,
        "history": state.history,
        "kept_step": best["step"],
        "int8": quantize_and_validate(nlp, trainer.dataset, dev),
    }
    _set_meta(nlp, job, best["dev_f"])
    with write_atomically(job.model) as directory:
        prepare_for_saving(nlp).to_disk(directory)
        digests = hash_component_files(directory)
        results |= {"weights": compute_fingerprint(digests), "files": digests}
        write_record(directory / RUN_METADATA_FILE, {**metadata, **results})


def build_pipeline(
    config: Config, *, parent: Path | None = None, keep_labels: bool = False, extra_labels: Sequence[str] = ()
) -> tuple[Language, TrainCorpus, DevCorpus]:
    """Create the pipeline on the best device, with the weights of `parent` or else of the pretrained encoder.

    The labels are those of the training data, `extra_labels`, and those of `parent` if `keep_labels`.
    """
    with _report_invalid_settings():
        nlp = load_model_from_config(config, auto_fill=True)
    check_settings(nlp)
    resolved = nlp.config.interpolate()
    fix_random_seed(resolved["training"]["seed"])
    readers = registry.resolve(resolved["corpora"])
    if not (labels := readers["train"].labels):
        raise UnerError("The training data has no entities.")
    labels = sorted({*labels, *extra_labels})
    recognizer = get_recognizer(nlp)
    backend = recognizer.torch_backend
    backend.move_to_device(select_device())
    with _report_invalid_settings():
        if parent:
            recognizer.from_disk(parent / "ner")
            recognizer.replace_labels(sorted({*labels, *recognizer.labels}) if keep_labels else labels)
            if not (backend.options.gate_layout and backend.pruning_threshold):
                backend.classifier.set_gates(None)
            revision = Config().from_disk(parent / "config.cfg")["components"]["ner"]["model"].get("revision")
            backend.options = replace(backend.options, revision=revision)
        else:
            try:
                recognizer.initialize(list, nlp=nlp, labels=labels)
            except OSError as error:
                raise UnerError(f"Could not load the encoder {backend.options.name}: {error}") from error
        backend.check_trainable(recognizer.window_encoder.size)
    nlp.get_pipe_config("ner")["model"]["revision"] = backend.options.revision
    return nlp, readers["train"], readers["dev"]


@contextmanager
def _report_invalid_settings() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise UnerError(str(error)) from error


def _limit_steps(step_count: int, max_steps: int | str) -> int:
    """In the shipped configs, training.max_steps is a reference to the step count of `spacy train`, and no limit."""
    if isinstance(max_steps, str) or not 0 < max_steps < step_count:
        return step_count
    logger.warning(f"training.max_steps={max_steps} shortens the recipe's {step_count:,} steps.")
    return max_steps


def _set_meta(nlp: Language, job: TrainingJob, dev_f: float) -> None:
    inherited = get_model_meta(job.source_model) if job.source_model else {}
    sources = [source for source in job.credits["sources"] if source not in inherited.get("sources", [])]
    nlp.meta.update(
        name="uner_trf",
        version=__version__,
        performance={"ents_f": dev_f},
        sources=inherited.get("sources", []) + sources,
        credit=job.credits.get("credit", inherited.get("credit", "")),
    )


def _get_spacy_language(code: str) -> str:
    try:
        get_lang_class(code)
    except ImportError:
        return "xx"
    return code
