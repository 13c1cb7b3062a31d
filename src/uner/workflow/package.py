"""The package step: a wheel with a model card for a trained model."""

import json
import logging
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from uner import __version__
from uner.errors import UnerError
from uner.integrity import RUN_METADATA_FILE, load_run_metadata, verify_weights
from uner.packaging.card import render_card, render_packaged_card
from uner.packaging.licence import join_licences
from uner.packaging.naming import check_package_name, resolve_version
from uner.packaging.saved import check_saved_pipeline, describe_saved_pipeline
from uner.packaging.wheel import get_public_encoder_name, get_requirements, write_wheel
from uner.project import find_project_file
from uner.runtime import RUNTIME
from uner.schemas import Int8Validation
from uner.storage import Record, StrPath, compute_fingerprint, hash_directory, read_record
from uner.workflow.catalogue import Catalogue
from uner.workflow.jobs import Languages, resolve_languages
from uner.workflow.size import resolve_model_size
from uner.workflow.workspace import MULTILINGUAL, Workspace

logger = logging.getLogger(__name__)


def package_models(
    catalogue: Catalogue,
    workspace: Workspace,
    *,
    size: str = "auto",
    languages: Languages = "all",
    name: str = "uner_trf",
    version: str = "",
) -> list[Path]:
    """Build each evaluated model's wheel and the multilingual model's lite wheel. Return their paths."""
    size = resolve_model_size(size, workspace)

    def package_language(language: str, name: str, *, lite: bool) -> Path:
        scores = {**workspace.load_current_scores(size, language), "caveat": catalogue.caveat}
        corpora = scores["run"]["train"]
        if missing := sorted(corpora.keys() - catalogue.corpora.keys() - catalogue.texts.keys()):
            raise UnerError(f"The catalogue no longer lists {', '.join(missing)}. Run the `train` step again.")
        model, credits = workspace.get_model_path(size, language), catalogue.build_credits(corpora)
        package = f"{language}_{name}"
        return _build_if_stale(model, workspace.packages, package, credits, scores, lite=lite, version=version)

    codes = (MULTILINGUAL, *resolve_languages(catalogue, workspace.load_conversion_manifest(), languages))
    wheels = [package_language(language, name, lite=False) for language in codes]
    lite_name = name.removesuffix("_trf") + "_lite"
    if (int8 := load_run_metadata(workspace.get_model_path(size, MULTILINGUAL))["int8"]) and int8["passed"]:
        wheels.append(package_language(MULTILINGUAL, lite_name, lite=True))
    else:
        _remove_earlier_builds(workspace.packages, f"{MULTILINGUAL}_{lite_name}")
        logger.info("There is no lite wheel, since the model has no int8 graph that passed validation.")
    return wheels


def package_model(
    model_directory: StrPath,
    output_directory: StrPath = "packages",
    *,
    name: str,
    licence: str = "LicenseRef-Proprietary",
    lite: bool = False,
    version: str = "",
) -> Path:
    """Build the wheel of a trained model, or of a pipeline saved with `nlp.to_disk`, and return its path.

    `licence` is the SPDX expression for the user's training files.
    """
    model = Path(model_directory)
    is_trained = (model / RUN_METADATA_FILE).exists()
    if not is_trained:
        check_saved_pipeline(model, lite=lite)
    meta = json.loads((model / "meta.json").read_text(encoding="utf-8"))
    sources = [{**source, "license": source.get("license") or licence} for source in meta.get("sources", [])]
    if not is_trained:  # it may have been trained further, on data that meta.json does not list
        sources.append({"name": "The packager's data, if any", "license": licence})
    credits = {"sources": sources, "credit": meta.get("credit", "")}
    return _build_if_stale(model, Path(output_directory), name, credits, None, lite=lite, version=version)


def _build_if_stale(
    model: Path,
    output_directory: Path,
    package: str,
    credits: Record,
    scores: Record | None,
    *,
    lite: bool,
    version: str,
) -> Path:
    check_package_name(package)
    weights = verify_weights(model)
    is_trained = (model / RUN_METADATA_FILE).exists()
    run = read_record(model / RUN_METADATA_FILE) if is_trained else describe_saved_pipeline(model, weights)
    if lite and is_trained:
        _check_int8(model, run["int8"])
    language, licence = run["language"], join_licences(source["license"] for source in credits["sources"])
    scope = "many languages" if language == MULTILINGUAL else f"the language {language}"
    meta = {
        "lang": language,
        "name": package.removeprefix(f"{language}_"),
        "description": f"Named entity recognition for {scope}{', for non-commercial use only' * ('-NC' in licence)}.",
        "license": licence,
        **credits,
    }
    if is_trained:
        template = find_project_file("packages/card.md.jinja").read_text(encoding="utf-8")
        encoder = get_public_encoder_name(run["encoder"]["name"])
        card = render_card(template, package=package, meta=meta, run=run, scores=scores, encoder=encoder, lite=lite)
    else:
        card = render_packaged_card("saved_card.md.jinja", package=package, meta=meta)
    fingerprint = compute_fingerprint(run, meta, card, get_requirements(lite=lite), hash_directory(RUNTIME, "**/*.py"))
    meta["version"] = resolve_version(version, size=run["size"], fingerprint=fingerprint)
    target = output_directory / f"{package}-{meta['version']}-py3-none-any.whl"
    if _read_build_fingerprint(target) == fingerprint:
        logger.info(f"Skipped: {target} is up to date.")
    else:
        write_wheel(target, model, package=package, meta=meta, card=card, fingerprint=fingerprint, lite=lite)
        logger.info(f"Built {target} ({target.stat().st_size / 1e6:,.0f} MB, {licence}).")
    _remove_earlier_builds(output_directory, package, keep=target)
    return target


def _remove_earlier_builds(output_directory: Path, package: str, *, keep: Path | None = None) -> None:
    """pip would choose between local versions by their digests. Wheels built with --version are retained."""
    for pattern in (f"{package}-*+*.whl", f"{package}-{__version__}-*.whl"):
        for wheel in output_directory.glob(pattern):
            if wheel != keep:
                wheel.unlink()


def _check_int8(model: Path, int8: Int8Validation | None) -> None:
    if not int8:
        raise UnerError(f"The encoder of {model} has no int8 graph. docs/training.md lists the supported ones.")
    if not int8["passed"]:
        raise UnerError(
            f"In int8, the dev F1 of {model} falls from {100 * int8['float_f']:.2f} to {100 * int8['int8_f']:.2f}, and "
            f"only {100 * int8['allowed_loss']:.2f} is allowed. Use its full wheel, which tags in floating point."
        )


def _read_build_fingerprint(wheel: Path) -> str | None:
    try:
        with ZipFile(wheel) as archive:
            return archive.comment.decode()
    except FileNotFoundError, BadZipFile:
        return None
