"""The program: its commands, and what becomes of errors and signals."""

import atexit
import dataclasses
import gc
import inspect
import io
import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer

from dasksom.cli.commands import convert, demo, export, fit, info, plot, predict, report, stability
from dasksom.cli.console import complain
from dasksom.cli.stopping import Stopped, stoppable
from dasksom.core.errors import DasksomError
from dasksom.core.version import __version__

BAD_INPUT = 2

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})


def main(args: Sequence[str] | None = None) -> int:
    """Run the command line, by default that of this process, and return the exit status."""
    if args is None:
        _take_over_process()
    args = list(sys.argv[1:] if args is None else args) or ["--help"]
    try:
        with stoppable(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain(f"Warning: {message}")
            return typer.main.get_command(app).main(args, "dasksom", standalone_mode=False) or 0
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "dasksom"
        complain(f"Error: {error.format_message().rstrip('.')}. See `{command} --help`.")
        return BAD_INPUT
    except DasksomError as error:
        complain(f"Error: {error}")
        return BAD_INPUT
    except Stopped as stop:
        complain(f"Stopped by {signal.Signals(stop.signal).name}. {stop.advice}")
        return 128 + stop.signal
    except Exception as error:
        if isinstance(error, OSError) and error.filename:  # such as a folder that is closed to us
            complain(f"Error: {error.filename} cannot be used: {error.strerror}.")
            return BAD_INPUT
        complain(*traceback.format_exc().splitlines())
        return 1


def _take_over_process() -> None:
    atexit.register(gc.freeze)  # a last collection of the libraries' objects outlasts a small fit
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"dasksom {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Self-organizing maps for spectra that do not fit in memory. Start with `dasksom demo`."""


def _with_groups_spread(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of each dataclass parameter, so that commands can share options."""
    own = inspect.signature(command).parameters
    groups = {
        name: inspect.signature(own[name].annotation).parameters
        for name, parameter in own.items()
        if dataclasses.is_dataclass(parameter.annotation)
    }
    spread = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for name in own
        for parameter in groups.get(name, {name: own[name]}).values()
    ]

    def run(**values: Any) -> None:
        filled = {
            name: own[name].annotation(**{field: values.pop(field) for field in fields})
            for name, fields in groups.items()
        }
        command(**values, **filled)

    run.__name__, run.__doc__ = command.__name__, command.__doc__
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    run.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
    return run


for _command in (
    demo.demo,
    info.info,
    fit.fit,
    predict.predict,
    stability.stability,
    plot.plot,
    report.report,
    export.export,
    convert.convert,
):
    app.command()(_with_groups_spread(_command))
