"""A lazy Dataset, computed a bounded batch of blocks at a time.

Results are a small fraction of the spectra's size, so they all pass through this process. That
gives every file one writer, and workers need no access to the output.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import dask.base
import dask.threaded
import numpy as np
import xarray as xr
from dask.array.core import slices_from_chunks
from dask.highlevelgraph import HighLevelGraph
from dask.optimization import cull
from numpy.typing import NDArray

from dasksom.io.source import Region

Block: TypeAlias = dict[str, NDArray[Any]]
Watch: TypeAlias = Callable[[Block], None]

BATCH_BYTES_ON_THREADS = 16 * 2**20
BATCH_BYTES_ON_A_CLUSTER = 128 * 2**20


def chunked_variables(dataset: xr.Dataset) -> dict[str, xr.Variable]:
    """Return the data variables, all lazy and chunked alike."""
    variables = {str(name): array.variable for name, array in dataset.data_vars.items()}
    model = max(variables.values(), key=lambda variable: variable.chunks is not None)
    chunks = model.chunksizes or model.chunk("auto").chunksizes
    return {
        name: variable.transpose(*model.dims).chunk(chunks) for name, variable in variables.items()
    }


def computed_blocks(
    variables: dict[str, xr.Variable], watch: Watch
) -> Iterator[tuple[Region, Block]]:
    """Yield each block's region and values, in C order; a task that they share runs once."""
    arrays = {name: variable.data for name, variable in variables.items()}
    first = next(iter(arrays.values()))
    graph = dict(HighLevelGraph.merge(*(array.dask for array in arrays.values())))
    get = dask.base.get_scheduler(collections=[first])
    budget = BATCH_BYTES_ON_THREADS if get is dask.threaded.get else BATCH_BYTES_ON_A_CLUSTER
    block_bytes = math.prod(first.chunksize) * sum(array.itemsize for array in arrays.values())
    per_batch = max(1, budget // max(1, block_bytes))
    blocks = list(zip(np.ndindex(first.numblocks), slices_from_chunks(first.chunks), strict=True))
    for start in range(0, len(blocks), per_batch):
        batch = blocks[start : start + per_batch]
        keys = [[(array.name, *index) for array in arrays.values()] for index, _ in batch]
        results = get(cull(graph, keys)[0], keys)
        for (_, region), values in zip(batch, results, strict=True):
            if values[0].size:
                watch(block := dict(zip(arrays, values, strict=True)))
                yield region, block
