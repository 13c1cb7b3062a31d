"""The annotate step: a language model labels the fetched test sets."""

import logging
from pathlib import Path

from uner.analysis.published import load_published_figures
from uner.llm_annotation.annotate import annotate_file
from uner.llm_annotation.client import AnnotationClient
from uner.llm_annotation.guidelines import SUMMARY_PATH, Guidelines, read_guidelines
from uner.storage import Record, write_result
from uner.workflow.catalogue import Catalogue
from uner.workflow.fetch import DownloadError, fetch_file
from uner.workflow.workspace import Workspace

logger = logging.getLogger(__name__)


def annotate_test_sets(
    workspace: Workspace, client: AnnotationClient, *, max_sentences: int, concurrency: int
) -> Record:
    """Label the test sets that have a published human agreement, or all test sets if none has."""
    paths = {name: files["test"] for name, files in workspace.get_corpus_files("labels").items() if "test" in files}
    paths = {name: path for name, path in paths.items() if "agreement" in load_published_figures(name)} or paths
    result_path = workspace.get_analysis_path("annotate")
    output_directory = result_path.with_suffix("")
    results = {
        name: annotate_file(
            path, output_directory / f"{name}.iob2", client, max_sentences=max_sentences, concurrency=concurrency
        )
        for name, path in paths.items()
    }
    return write_result(result_path, results)


def fetch_guidelines(catalogue: Catalogue, workspace: Workspace, *, source: Path | None) -> Guidelines:
    """Return the guidelines that the catalogue pins, or the bundled summary if they are unavailable."""
    if pinned := catalogue.guidelines:
        try:
            path = workspace.verify_asset(fetch_file(pinned, catalogue.url, workspace.assets, pinned.path, source))
            return read_guidelines(path)._replace(name=f"{pinned.repository} at {pinned.commit[:7]}")
        except DownloadError as error:
            logger.warning(f"{error}. The prompt contains a short summary of the guidelines instead.")
    return read_guidelines(SUMMARY_PATH)
