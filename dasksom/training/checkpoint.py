"""Saving the maps in training as their epochs finish, and taking them up again."""

import json
import os
import time
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dasksom.core.arrays import Doubles, Integers
from dasksom.core.errors import DasksomError
from dasksom.io.atomic import PathLike, check_output, replacing_file

_FORMAT = "dasksom checkpoint 1"
# Saving may take this share of the time; epochs that are quicker than that are saved in groups.
_TIME_SHARE = 0.02


class State(NamedTuple):
    """One map after some epochs."""

    shape: Integers  # of the grid
    codebook: Doubles  # in training values, padded
    history: Doubles  # (epoch, 3): radius, QE and change
    recorded: tuple[Doubles, ...] = ()
    mean_squares: Doubles = np.empty(0)  # known once training has ended


class Checkpoint:
    """The latest state of each run of a job. Without a path, it is kept in memory only.

    Attributes
    ----------
    seed : int
        The seed given, or that of the job that is being resumed.
    """

    def __init__(self, path: PathLike | None, settings: Mapping[str, Any], seed: int) -> None:
        if not isinstance(path, str | os.PathLike | None):
            raise DasksomError(f"checkpoint must be the path of a file, not {path!r}.")
        self.path = None if path is None else Path(path).absolute()
        self.seed = seed
        self.states: dict[int, State] = {}
        self._identity = json.loads(json.dumps({"format": _FORMAT, **settings}))
        self._saved_identity: dict[str, Any] | None = None
        self._is_saved, self._next_save = True, 0.0
        if self.path is not None:
            check_output(self.path, overwrite=True)
            if self.path.exists():
                self._read(self.path)
                self._check_identity()

    def belongs_to(self, data: str) -> None:
        """Record a fingerprint of the data, refusing saved states that came from other data."""
        self._identity["data"] = data
        self._check_identity()

    def put(self, run: int, state: State) -> None:
        """Note a run's latest state."""
        self.states[run], self._is_saved = state, False

    def save_if_due(self) -> None:
        """Save, unless the last time was too recent for its cost."""
        if time.monotonic() >= self._next_save:
            self.save()

    def save(self) -> None:
        """Replace the file with the latest states."""
        if self.path is None or self._is_saved:
            return
        began = time.monotonic()
        arrays: dict[str, Any] = {
            f"{run}/{name}": value
            for run, state in self.states.items()
            for name, value in state._asdict().items()
        }
        with replacing_file(self.path) as draft, draft.open("wb") as file:
            np.savez(file, identity=json.dumps(self._identity), seed=str(self.seed), **arrays)
        self._is_saved, self._next_save = True, began + (time.monotonic() - began) / _TIME_SHARE

    def _read(self, path: Path) -> None:
        try:
            with path.open("rb") as file, np.load(file) as saved:
                if saved.zip.testzip():  # NumPy skips the checksum if a header is what is damaged
                    raise zipfile.BadZipFile
                self._saved_identity = dict(json.loads(saved["identity"].item()))
                self.seed = int(saved["seed"].item())
                for run in {int(key.partition("/")[0]) for key in saved if "/" in key}:
                    state = State(*(saved[f"{run}/{name}"] for name in State._fields))
                    self.states[run] = state._replace(recorded=tuple(state.recorded))
        except Exception as error:
            raise DasksomError(
                f"{path} is not a dasksom checkpoint, or is damaged. Choose another checkpoint "
                "path, or delete a damaged checkpoint to start afresh."
            ) from error

    def _check_identity(self) -> None:
        saved = self._saved_identity or self._identity
        if differing := [
            name for name, value in self._identity.items() if saved.get(name) != value
        ]:
            what = f"other settings ({', '.join(differing)})"
            if differing == ["data"]:
                what = "other data, or the same in other chunks"
            raise DasksomError(
                f"The checkpoint {self.path} was made with {what}. Repeat the call that made it to "
                "resume, or delete it to start afresh."
            )
