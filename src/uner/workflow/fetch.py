"""The fetch step: copy or download each catalogued file into the workspace, and record its digest."""

import logging
import shutil
from pathlib import Path

import pooch

from uner.errors import UnerError
from uner.schemas import FetchedFile, FetchManifest
from uner.storage import StrPath, hash_file, read_record, write_atomically, write_record
from uner.workflow.catalogue import Catalogue, PinnedFile
from uner.workflow.workspace import Workspace

RETRY_COUNT = 2
logger = logging.getLogger(__name__)


class DownloadError(Exception):
    pass


def fetch_corpora(catalogue: Catalogue, workspace: Workspace, *, source: StrPath | None = None) -> FetchManifest:
    """Download the corpora, or copy them from `source`, a directory of clones."""
    source_directory = Path(source) if source else None
    if source_directory and not source_directory.is_dir():
        raise UnerError(f"--source {source} is not a directory. Pass the directory that contains the corpora's clones.")

    def fetch_splits(name: str, files: dict[str, PinnedFile]) -> dict[str, FetchedFile]:
        return {
            split: fetch_file(file, catalogue.url, workspace.assets, file.path, source_directory)
            if file.repository
            else fetch_file(file, "", workspace.assets, Path(name, split, file.path.name), catalogue.directory)
            for split, file in files.items()
        }

    manifest: FetchManifest = {"corpora": {}, "optional": [], "metadata": {}}
    for name, corpus in catalogue.corpora.items():
        manifest["metadata"][name] = corpus.metadata
        if corpus.optional:
            manifest["optional"].append(name)
        treebank = {
            split: file
            for split, file in corpus.treebank.items()
            if not (source_directory and file.repository) or (source_directory / file.path).exists()
        }
        if treebank != corpus.treebank:
            logger.warning(f"{name}: its treebank is incomplete in {source}, so raw-text scores may be missing.")
        try:
            manifest["corpora"][name] = {
                "labels": fetch_splits(name, corpus.labels),
                "treebank": fetch_splits(name, treebank),
            }
        except DownloadError as error:
            if not corpus.optional:
                raise UnerError(
                    f"{error}. To read the corpora from a directory of clones, pass it as the source: "
                    "`--vars.source DIR` for Weasel, `--source DIR` for uner, or UNER_DATA."
                ) from error
            logger.warning(f"{name} is optional and will not be run. {error}.")
    manifest["texts"] = {}
    for name, text in catalogue.texts.items():
        try:
            manifest["texts"][name] = list(fetch_splits(name, {str(i): f for i, f in enumerate(text.files)}).values())
        except DownloadError as error:
            logger.warning(f"{name} was not fetched. Only distillation needs it. {error}.")
    is_current = manifest["corpora"] == read_record(workspace.fetch_manifest_path).get("corpora")
    write_record(workspace.fetch_manifest_path, manifest)
    if is_current:
        logger.info(f"Skipped: {len(manifest['corpora'])} corpora are up to date.")
    else:
        logger.info(f"Fetched {len(manifest['corpora'])} corpora into {workspace.assets}.")
    return manifest


def fetch_file(file: PinnedFile, url: str, assets: Path, relative_path: Path, source: Path | None) -> FetchedFile:
    """Write `file` to `assets / relative_path`. A download must match its pin, and a copy from `source` need not."""
    target = assets / relative_path
    if source:
        _copy_file(source / file.path, target)
    else:
        _download_file(file, url, target)
    digest = hash_file(target)
    if file.sha256 and digest != file.sha256:
        logger.warning(f"{file.path} differs from its pin. It is used, and recorded as different.")
    return {
        "repository": file.repository,
        "commit": file.commit,
        "file": file.path.name,
        "sha256": digest,
        "path": relative_path.as_posix(),
        "pin": "unpinned" if not file.sha256 else "matches" if digest == file.sha256 else "different",
    }


def _copy_file(source: Path, target: Path) -> None:
    if not source.is_file():
        raise DownloadError(f"{source} does not exist")
    if not target.exists() or hash_file(source) != hash_file(target):
        with write_atomically(target) as partial:
            shutil.copyfile(source, partial)


def _download_file(file: PinnedFile, url_template: str, target: Path) -> None:
    if not url_template:
        raise DownloadError(f"The catalogue has no `url` to download {file.file} from")
    url = url_template.format(**vars(file))
    downloader = pooch.create(
        target.parent,
        base_url="",
        registry={target.name: file.sha256},
        urls={target.name: url},
        retry_if_failed=RETRY_COUNT,
    )
    try:
        downloader.fetch(target.name, progressbar=True)
    except ValueError as error:
        raise DownloadError(f"{file.file} from {url} does not match its SHA-256") from error
    except OSError as error:
        raise DownloadError(f"Could not download {file.file} from {url} ({error})") from error
