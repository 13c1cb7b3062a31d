"""The models of a run, and the training and dev corpora of each."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from uner.errors import UnerError
from uner.workflow.catalogue import Catalogue, Corpus
from uner.workflow.workspace import MULTILINGUAL, get_single_corpus_model_name

Languages = str | Sequence[str]  # "all", "none", "da,pt" or ["da", "pt"]
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class JobPlan:
    name: str  # its directory under training/SIZE
    language: str
    recipe: str
    train: list[Corpus]
    dev: list[Corpus]


def plan_jobs(
    catalogue: Catalogue, converted: Mapping[str, Any], *, languages: Languages, noncommercial: bool
) -> list[JobPlan]:
    """Plan the multilingual model, and then a monolingual model for each of `languages`."""
    for corpus in catalogue.corpora.values():
        if not corpus.optional and (names := ", ".join(file.file for file in corpus.unpinned_training_files)):
            logger.warning(f"{corpus.name} is not used for training: the catalogue has no sha256 for {names}.")
    train, dev = (_select_corpora(catalogue, converted, split) for split in ("train", "dev"))
    allowed = [corpus for corpus in train if noncommercial or not corpus.noncommercial]
    if not allowed:
        raise UnerError(
            "The catalogue has no training data for the multilingual model. "
            "Non-commercial corpora need `--noncommercial true`."
        )
    jobs = [JobPlan(MULTILINGUAL, MULTILINGUAL, "joint", allowed, [corpus for corpus in dev if corpus in allowed])]
    for language in resolve_languages(catalogue, converted, languages):
        language_train = [corpus for corpus in train if corpus.language == language]
        language_dev = [corpus for corpus in dev if corpus.language == language]
        preferred = [corpus for corpus in language_train if corpus in allowed]
        jobs.append(JobPlan(language, language, "language", preferred or language_train, language_dev))
    return jobs


def plan_single_corpus_jobs(catalogue: Catalogue, converted: Mapping[str, Any]) -> list[JobPlan]:
    return [
        JobPlan(get_single_corpus_model_name(corpus.name), corpus.language, "single", [corpus], [corpus])
        for corpus in _select_corpora(catalogue, converted, "train")
    ]


def resolve_languages(catalogue: Catalogue, converted: Mapping[str, Any], languages: Languages) -> list[str]:
    """Resolve `languages` to sorted codes that have training data."""
    available = {corpus.language for corpus in _select_corpora(catalogue, converted, "train")} - {MULTILINGUAL}
    if languages == "all":
        return sorted(available)
    codes = languages.split(",") if isinstance(languages, str) else languages
    requested = {code.strip() for code in codes} - {"none", MULTILINGUAL, ""}
    if unknown := requested - available:
        raise UnerError(
            f"There is no training data for {', '.join(sorted(unknown))}. --langs must be all, none, or a subset of "
            f"{','.join(sorted(available))}. Optional and unpinned downloads are used only for evaluation."
        )
    return sorted(requested)


def _select_corpora(catalogue: Catalogue, converted: Mapping[str, Any], split: str) -> list[Corpus]:
    return [
        corpus
        for name, corpus in catalogue.corpora.items()
        if corpus.is_trainable and split in converted["corpora"].get(name, {})
    ]
