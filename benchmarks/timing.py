"""Clocks, the matrix-product floor, and the table that the benchmarks print."""

import json
import os
import subprocess
import sys
import time
from typing import NamedTuple

import numpy as np
import psutil
from distributed import LocalCluster

# Starting a cluster changes the environment, to the cost of any process that inherits it.
ENVIRONMENT = dict(os.environ)


class Row(NamedTuple):
    """Our time for a case, beside a reference measured in the same run."""

    case: str
    seconds: float
    reference: str
    reference_seconds: float
    target: float | None = None  # the least wanted speed-up; below 1 for "at most so much slower"
    remark: str = ""

    HEADER = (
        "| case | dasksom | reference | its time | result | target | |\n"
        "|---|--:|---|--:|---|---|---|"
    )

    def __str__(self):
        speedup = self.reference_seconds / self.seconds
        target = "" if self.target is None else _ratio(self.target)
        if self.target is not None and speedup < self.target:
            target += " (**missed**)"
        cells = (
            self.case,
            seconds_text(self.seconds),
            self.reference,
            seconds_text(self.reference_seconds),
        )
        return f"| {' | '.join([*cells, _ratio(speedup), target, self.remark])} |"


def seconds_text(seconds):
    return f"{seconds:,.0f} s" if seconds >= 100 else f"{seconds:.3g} s"


def _ratio(speedup):
    if speedup < 1:
        return f"{1 / speedup:.3g}× the time"
    return f"{speedup:,.0f}× as fast" if speedup >= 100 else f"{speedup:.3g}× as fast"


def timed(work, *, at_least=1.0):
    """Return the best time of as many runs as fill `at_least` seconds."""
    times = []
    while not times or sum(times) < at_least:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def floor_seconds(n_spectra, n_channels, n_units, passes, at_least=0.4):
    """Time the float32 spectra × units products alone: on all cores, at the best batch size."""
    prototypes, paces = np.ones((n_channels, n_units), np.float32), []
    for batch in (512, 2048, 4096):
        spectra, products = (
            np.ones((batch, n_channels), np.float32),
            np.empty((batch, n_units), np.float32),
        )
        seconds = timed(
            lambda s=spectra, p=products: np.matmul(s, prototypes, out=p), at_least=at_least
        )
        paces.append(seconds / batch)
    return min(paces) * n_spectra * passes


class Finished(NamedTuple):
    seconds: float
    peak_bytes: int
    output: str

    @property
    def json(self):
        return json.loads(self.output)


def run_python(*arguments, env=ENVIRONMENT):
    """Run Python in a process of its own, and watch its resident memory."""
    began, peak = time.perf_counter(), 0
    with psutil.Popen(
        [sys.executable, *map(str, arguments)], env=env, text=True, stdout=subprocess.PIPE
    ) as process:
        while process.status() != psutil.STATUS_ZOMBIE:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.005)
        seconds, output = time.perf_counter() - began, process.stdout.read()
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Finished(seconds, peak, output)


def command(*arguments, env=ENVIRONMENT):
    """Run the command line."""
    return run_python("-m", "dasksom", *arguments, "--quiet", env=env)


def local_cluster():
    """Start one single-threaded worker process for each core."""
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    return LocalCluster(threads_per_worker=1, **local)
