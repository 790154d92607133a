"""The options that say where and within what a command computes."""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from dasksom.cli.console import Console
from dasksom.core.errors import DasksomError

if TYPE_CHECKING:
    from dasksom.estimators.som import SOM
    from dasksom.io.location import StorageOptions

CONNECT_SECONDS = 10

_option = partial(Option, rich_help_panel="Computing")


@dataclass(frozen=True)
class Resources:
    """What a command may use of this machine."""

    memory: Annotated[
        str | None,
        _option(
            metavar="SIZE",
            help="A bound such as 2GB on this process, or on each worker of a cluster.",
            show_default="most of what is free",
        ),
    ] = None
    threads: Annotated[
        int | None,
        _option(metavar="N", min=1, help="Threads in this process.", show_default="all cores"),
    ] = None

    @contextmanager
    def active(self) -> Iterator[None]:
        """Make Dask compute as the options say."""
        import dask

        with dask.config.set({"num_workers": self.threads} if self.threads else {}):
            yield


@dataclass(frozen=True)
class Computing(Resources):
    """The resources of a command that can also run on a cluster."""

    scheduler: Annotated[
        str | None, _option(metavar="ADDRESS", help="Compute on a running Dask cluster.")
    ] = None
    scheduler_file: Annotated[
        str | None, _option(metavar="FILE", help="The same, by the file that its scheduler wrote.")
    ] = None

    def parameters(self, console: Console) -> dict[str, Any]:
        """Return, once checked, the parameters of `SOM` that say how to run."""
        from dasksom.engine.memory import parse_budget

        return {"memory": parse_budget(self.memory), "progress": not console.quiet}

    def load(self, model: str, storage_options: "StorageOptions", console: Console) -> "SOM":
        """Read a map, set to run as the options say."""
        from dasksom.estimators.functions import load

        som = load(model, storage_options=storage_options)
        som.set_params(**self.parameters(console))
        return som

    @contextmanager
    def active(self) -> Iterator[None]:
        """Make Dask compute as the options say. No cluster is ever started."""
        if self.scheduler is not None and self.scheduler_file is not None:
            raise DasksomError("Give --scheduler or --scheduler-file, not both.")
        address = self.scheduler if self.scheduler_file is None else _address(self.scheduler_file)
        with super().active():
            if address is None:
                yield
            else:
                with _connected(address):
                    yield


@contextmanager
def _connected(address: str) -> Iterator[None]:
    from distributed import Client
    from distributed.client import FutureCancelledError
    from distributed.comm.core import CommClosedError

    if not address.strip():
        raise DasksomError("--scheduler is empty. Give an address such as tcp://host:8786.")
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise DasksomError(
            f"No Dask scheduler can be reached at {address} ({error}). Check the address, and "
            "that the scheduler is running."
        ) from error
    try:
        yield
    except (CommClosedError, FutureCancelledError) as error:
        # Closing would log the traceback of the client's attempt to connect again.
        logging.getLogger("distributed.client").disabled = True
        raise DasksomError(
            f"The scheduler at {address} was lost. Restart it and repeat the same command."
        ) from error
    finally:
        client.close()


def _address(scheduler_file: str) -> str:
    """Read a scheduler's address, waiting for one that a job script has only just started."""
    deadline = time.monotonic() + CONNECT_SECONDS
    while True:
        try:
            return str(json.loads(Path(scheduler_file).read_bytes())["address"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            if time.monotonic() > deadline:
                raise DasksomError(
                    f"{scheduler_file} does not exist or holds no address. Give the file that "
                    "`dask scheduler --scheduler-file` writes."
                ) from error
            time.sleep(0.1)
