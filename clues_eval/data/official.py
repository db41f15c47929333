"""The official CLUES files: found or downloaded, and checked against their pinned hashes."""

import os
import zipfile
import zlib
from functools import cache
from pathlib import Path
from typing import Any

from clues_eval.errors import InputError
from clues_eval.utils.files import bundled, decode, digest, read_bytes, read_stored
from clues_eval.utils.progress import note

ARCHIVE = "CLUES-JSON.zip"
ROOT = "CLUES-JSON"


@cache
def manifest() -> dict[str, Any]:
    return read_stored(bundled("splits") / "clues.json", "the data manifest", 1)


def read_official(task: str, data: str | os.PathLike[str] | None) -> dict[str, str]:
    """The text of each of a task's files, by its path in the archive."""
    location = _locate(data)
    texts = {}
    for name, pinned in manifest()["tasks"][task]["files"].items():
        content = _read(location, name)
        if digest(content) != pinned["sha256"]:
            raise InputError(
                f"{location / name}: this is not the official file: its SHA-256 differs from the pinned one "
                f"({len(content.splitlines())} lines here, {pinned['rows']} there). "
                "Restore it, or run changed data as a suite of its own with --suite DIR."
            )
        texts[name] = decode(content, location / name)
    return texts


def _locate(data: str | os.PathLike[str] | None) -> Path:
    given = data or os.environ.get("CLUES_DATA")
    if not given:
        return _cached_archive()
    path = Path(given).expanduser()
    folders = [task["folder"] for task in manifest()["tasks"].values()]
    for place in (path, path / ROOT, path / ARCHIVE):
        if place.is_file() or any((place / folder).is_dir() for folder in folders):
            return place
    raise InputError(
        f"{path} (from {'--data' if data else 'CLUES_DATA'}): no CLUES data here. "
        f"Give the folder {ROOT}, its parent or {ARCHIVE}; or try --suite starter, which needs no data."
    )


def _read(location: Path, name: str) -> bytes:
    if location.is_dir():
        return read_bytes(location / name)
    try:
        with zipfile.ZipFile(location) as archive:
            return archive.read(f"{ROOT}/{name}")
    except KeyError:
        raise InputError(f"{location}: the archive has no {ROOT}/{name}") from None
    except (zipfile.BadZipFile, zlib.error, OSError) as error:
        raise InputError(f"{location}: cannot read {name} from it as a zip archive: {error}") from None


def _cached_archive() -> Path:
    import platformdirs
    import pooch

    pinned = manifest()["archive"]
    folder = platformdirs.user_cache_path("clues-eval")
    if (folder / ARCHIVE).is_file() and digest(read_bytes(folder / ARCHIVE)) == pinned["sha256"]:
        return folder / ARCHIVE
    url = os.environ.get("CLUES_DATA_URL") or pinned["url"]
    note(f"Downloading the CLUES data to {folder}")
    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(pooch.retrieve(url, f"sha256:{pinned['sha256']}", fname=ARCHIVE, path=folder))
    except (OSError, ValueError) as error:
        cause = str(error) if isinstance(error, ValueError) else type(error).__name__
        raise InputError(
            f"could not download the CLUES data from {url} ({cause}).\n"
            f"Fetch {ARCHIVE} another way and give it, or its folder, with --data or CLUES_DATA. "
            "To try things out offline, use --suite starter."
        ) from None
