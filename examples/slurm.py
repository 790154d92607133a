"""Train a map on a SLURM cluster, and write each spectrum's unit.

    pip install dask-jobqueue cryptography
    python slurm.py /shared/scene.zarr /shared/results

Both paths have to be on a file system that all nodes share. If this script is stopped, by its
walltime for example, run it again: it resumes from its checkpoint.
"""

import sys
from pathlib import Path

import dask
from distributed import Client

import dasksom


def analyse(spectra, folder, grid=(64, 40), epochs=50):
    """Run on whichever cluster is active."""
    checkpoint = folder / "scene.checkpoint"
    som = dasksom.SOM(grid, epochs=epochs, robust=True, progress=True)
    som.fit(spectra, checkpoint=checkpoint)
    som.save(folder / "scene.som")
    som.assign(spectra).to_zarr(folder / "units.zarr", mode="w", consolidated=False)
    checkpoint.unlink()
    print(som)


def main(spectra, folder):
    from dask_jobqueue import SLURMCluster

    folder.mkdir(exist_ok=True)
    cluster = SLURMCluster(
        cores=8,
        processes=1,  # threads share one codebook and one cache
        memory="32GB",
        walltime="01:00:00",
        # Workers retire before their walltime, and `adapt` submits new jobs in their place.
        worker_extra_args=["--lifetime", "55m", "--lifetime-stagger", "4m"],
        # Whoever can reach Dask's ports can run code as you: make them ask for a certificate.
        security=True,
        shared_temp_directory=str(folder),
        scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster), dask.config.set({"temporary-directory": str(folder)}):
        cluster.adapt(minimum_jobs=10, maximum_jobs=10)
        analyse(spectra, folder)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]).absolute())
