"""Other SOM libraries at their best settings. Those that are not installed are left out."""

from contextlib import redirect_stdout
from importlib.metadata import version
from importlib.util import find_spec

import numpy as np
from timing import timed

TRIAL_EPOCHS = 3


def _fastersom(spectra, grid, epochs, batch):
    from fastersom import SOM

    SOM(grid[1], grid[0], n_epochs=epochs, batch_size=batch, device="cpu", random_state=0).fit(
        spectra
    )


def _xpysom(spectra, grid, epochs, batch):
    from xpysom import XPySom

    XPySom(*grid, spectra.shape[1], n_parallel=batch, xp=np, random_seed=0).train(spectra, epochs)


def _minisom(spectra, grid, epochs, batch):
    from minisom import MiniSom

    MiniSom(*grid, spectra.shape[1], random_seed=0).train(spectra, epochs, use_epochs=True)


# name: how to fit, the batch sizes to try, and the most spectra × channels × units to time
PEERS = {
    "fastersom": (_fastersom, (512, 2048, 8192), 3e10),
    "xpysom": (_xpysom, (512, 2048, 8192), 1e10),
    "minisom": (_minisom, (None,), 2e8),
}


def installed():
    """List the peers that can be timed."""
    return [name for name in PEERS if find_spec(name)]


def fit_seconds(name, spectra, grid, all_epochs):
    """Return a peer's label, its time for a whole fit, and how that was scaled if it was."""
    fit, batches, most_work = PEERS[name]
    spectra = spectra.reshape(-1, spectra.shape[-1])
    work_per_spectrum = max(200, spectra.shape[1]) * grid[0] * grid[1]
    is_small = len(spectra) * work_per_spectrum * all_epochs <= 8 * most_work
    part = spectra if is_small else spectra[: max(50, int(most_work / work_per_spectrum))]
    part, epochs = part.astype(np.float32), all_epochs if is_small else TRIAL_EPOCHS
    with redirect_stdout(None):  # what it prints as it is imported would break the table
        fit(part[:50], grid, 1, batches[0])
    seconds = min(timed(lambda b=batch: fit(part, grid, epochs, b)) for batch in batches)
    # fastersom, like dasksom, ends with one more search.
    last = name == "fastersom"
    seconds *= len(spectra) / len(part) * (all_epochs + last) / (epochs + last)
    remark = "" if is_small else f"scaled from {epochs} epochs of {len(part):,} spectra"
    return f"{name} {version(name)}", seconds, remark
