"""Outputs that appear whole or not at all, and never take the place of anything else."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from dasksom.core.errors import DasksomError
from dasksom.io.location import absolute, display_name, is_url

PathLike: TypeAlias = str | os.PathLike[str]

# The metadata of a Zarr store that dasksom wrote lists its members under this attribute.
MEMBERS_ATTRIBUTE = "dasksom_members"


def check_output(path: PathLike, *, inputs: Iterable[object] = (), overwrite: bool) -> None:
    """Refuse, before the long work starts, an output that would fail or destroy something.

    Parameters
    ----------
    path : path
        Where the output is to go.
    inputs : iterable
        What the job reads. All but local paths is ignored.
    overwrite : bool
        Whether an earlier output may be replaced.
    """
    target = _target(path)
    for given in inputs:
        if isinstance(given, str | os.PathLike) and not is_url(place := absolute(given)):
            source = Path(place).resolve()
            if target.is_relative_to(source) or source.is_relative_to(target):
                raise DasksomError(
                    f"The output {path} would overwrite or alter the input {given}. "
                    "Choose another output path."
                )
    if not target.parent.is_dir():
        raise DasksomError(f"The folder {target.parent} does not exist. Create it first.")
    if not os.access(target.parent, os.W_OK | os.X_OK):
        raise DasksomError(f"The folder {target.parent} is not writable. Choose another.")
    if target.exists() and not overwrite:
        raise DasksomError(f"{path} exists. Replace it with overwrite=True (--overwrite).")


@contextmanager
def replacing_file(path: PathLike) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if the block succeeds."""
    with _drafting(path) as (draft, target):
        yield draft
        _flush(draft)
        draft.replace(target)


@contextmanager
def _drafting(path: PathLike) -> Iterator[tuple[Path, Path]]:
    """Yield a draft's path, in a hidden folder beside the target, and the target's."""
    target = _target(path)
    scratch = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.partial")
    try:
        scratch.mkdir()
        yield scratch / f"partial{target.suffix}", target
        _flush(target.parent)
    except OSError as error:
        raise DasksomError(f"{path} cannot be written: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _target(path: PathLike) -> Path:
    if is_url(place := absolute(path)):
        raise DasksomError(f"The output {display_name(place)} is a URL. Give a local path.")
    return Path(place).resolve()


def _flush(path: Path) -> None:
    if os.name == "nt" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
