"""The task graphs: a reduction through a fixed merge tree, and a lazy map."""

import operator
import uuid
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, List, Task, TaskRef
from dask.typing import Key
from numpy.typing import DTypeLike

from dasksom.engine.blocks import Block
from dasksom.engine.feeds import Feeds
from dasksom.engine.memory import FAN_IN
from dasksom.engine.sweep import Sweep
from dasksom.engine.tasks import Job, map_block, merge_partials, reduce_blocks


class Reduction(NamedTuple):
    """The graph of one pass."""

    name: str  # of the leaves
    leaves: dict[Key, Any]  # in the order of the data
    others: dict[Key, Any]
    root: Key


class Output(NamedTuple):
    """The type of a lazy result, and its shape for one spectrum."""

    dtype: DTypeLike
    shape: tuple[int, ...] = ()


def reduction(
    job: Job,
    sweep: Sweep[Any],
    tasks: Sequence[Sequence[Block]],
    feeds: Feeds,
    cached: Container[Block],
) -> Reduction:
    """Build a fresh graph, in which the sweep and its codebook are one node that is not hashed."""
    token = uuid.uuid4().hex
    name, job_key, sweep_key = f"blocks-{token}", f"job-{token}", f"sweep-{token}"
    others: dict[Key, Any] = {
        job_key: DataNode(job_key, job),
        sweep_key: DataNode(sweep_key, sweep),
    }
    leaves: dict[Key, Any] = {}
    for number, blocks in enumerate(tasks):
        given: Any = [{}] * len(blocks)
        if any(feeds.nodes[scene] for scene, _ in blocks):
            given = List(*({} if block in cached else feeds.given(block) for block in blocks))
        arguments = TaskRef(job_key), TaskRef(sweep_key), blocks, given
        leaves[name, number] = Task((name, number), reduce_blocks, *arguments)
    level, depth = list(leaves), 0
    while len(level) > 1:
        groups = [level[start : start + FAN_IN] for start in range(0, len(level), FAN_IN)]
        level, depth = [], depth + 1
        for number, group in enumerate(groups):
            key = (f"merge-{token}", depth, number) if len(group) > 1 else group[0]
            if len(group) > 1:
                others[key] = Task(
                    key, merge_partials, TaskRef(sweep_key), List(*map(TaskRef, group))
                )
            level.append(key)
    return Reduction(name, leaves, others, level[0])


class _SharedTask(Task):
    """A task that Dask may not fuse: it would copy it into each variable of a Dataset."""

    __slots__ = ()

    @property
    def block_fusion(self) -> bool:
        return True


def lazy_map(
    job: Job,
    function: Callable[[Any], Any],
    outputs: Mapping[str, Output],
    feeds: Feeds,
    scene: int,
) -> dict[str, da.Array]:
    """Build one scene's lazy results. One task computes all outputs of a block."""
    token, layout = uuid.uuid4().hex, job.layouts[scene]
    name, job_key, function_key = f"map-{token}", f"job-{token}", f"function-{token}"
    layer: dict[Key, Any] = {
        job_key: DataNode(job_key, job),
        function_key: DataNode(function_key, function),
    }
    indexes = list(np.ndindex(layout.counts))
    for index in indexes:
        arguments = (
            TaskRef(job_key),
            TaskRef(function_key),
            (scene, index),
            feeds.given((scene, index)),
        )
        layer[name, *index] = _SharedTask((name, *index), map_block, *arguments)
    inputs: list[Any] = list(feeds.nodes[scene].values())
    shared = HighLevelGraph.from_collections(name, layer, inputs)

    arrays = {}
    for variable, (dtype, shape) in outputs.items():
        own = f"{variable}-{token}"
        picks: dict[Key, Any] = {}
        for index in indexes:
            key = own, *index, *[0] * len(shape)
            picks[key] = Task(key, operator.getitem, TaskRef((name, *index)), variable)
        graph = HighLevelGraph({**shared.layers, own: picks}, {**shared.dependencies, own: {name}})
        chunks = (*layout.chunks, *((size,) for size in shape))
        arrays[variable] = da.Array(graph, own, chunks, meta=np.empty((0,) * len(chunks), dtype))
    return arrays
