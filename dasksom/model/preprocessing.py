"""The steps of ``preprocess=``. Each works on (spectrum, channel) float64, with NaN for gaps."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from dasksom.core.arrays import Doubles, Flags
from dasksom.core.errors import DasksomError
from dasksom.model.channels import Channels
from dasksom.search.spectra import Spectra

_FORMS = (
    '"l2", "snv", "area", "reference:WAVELENGTH" (or LOW-HIGH, or a name), "sqrt", "log1p", '
    '"savgol:WINDOW,ORDER,DERIVATIVE" and "continuum"'
)
_SAVGOL_DEFAULTS = (11, 2, 0)
_NUMBER = r"\s*(-?\d+\.?\d*)\s*"

Factors: TypeAlias = tuple[Doubles, Doubles]
"""A gain and a shift for each spectrum."""


@dataclass(frozen=True)
class RowScaling:
    """A step that only scales and shifts each spectrum, so that the kernels can apply it."""

    factors: Callable[[Doubles], Factors]


Step: TypeAlias = RowScaling | Callable[[Doubles], Doubles]


def parse_step(text: Any) -> tuple[str, Any]:
    """Split a step into its name and its checked argument."""
    if not isinstance(text, str):
        raise DasksomError(
            f"A preprocessing step is text, not {text!r}: one of {_FORMS}. Apply a function of "
            "your own with xarray before fit."
        )
    name, _, argument = text.partition(":")
    if (name in (*_PLAIN_STEPS, "continuum") and not argument) or (
        name == "reference" and argument
    ):
        return name, argument
    if name != "savgol" or not re.fullmatch(r"(\d+(, *\d+){0,2})?", argument):
        raise DasksomError(f"{text!r} is no preprocessing step. There are {_FORMS}.")
    given = [int(number) for number in re.findall(r"\d+", argument)]
    window, order, derivative = *given, *_SAVGOL_DEFAULTS[len(given) :]
    if window % 2 == 0 or not window > order >= derivative:
        raise DasksomError(f"{text!r} needs an odd window, and window > order >= derivative.")
    return name, (window, order, derivative)


def only_scales_rows(texts: Sequence[str]) -> bool:
    """Tell whether steps leave the stored values as they are, and can carry an inverse variance."""
    return all(parse_step(text)[0] in ("l2", "snv", "area", "reference") for text in texts)


def build_steps(texts: Sequence[str], channels: Channels) -> list[Step]:
    """Make the steps for the channels that they are to work on."""
    steps: list[Step] = []
    for name, argument in map(parse_step, texts):
        if name == "reference":
            steps.append(RowScaling(partial(_by_reference, _reference_line(argument, channels))))
        elif name == "continuum":
            steps.append(partial(_remove_continuum, channels.positions))
        elif name != "savgol":
            steps.append(_PLAIN_STEPS[name])
        elif argument[0] <= channels.size:
            steps.append(partial(_savitzky_golay, *argument))
        else:
            raise DasksomError(
                f"A savgol window of {argument[0]} is too wide for {channels.describe()}."
            )
    return steps


def row_factors(steps: Sequence[RowScaling], spectra: Spectra) -> Factors:
    """Combine row scalings into one; its gain is not finite where one of them is undefined."""
    gain, shift = np.ones(len(spectra)), np.zeros(len(spectra))
    with np.errstate(all="ignore"):
        for rows in spectra.slabs():
            values = spectra.take(rows).decode(missing=np.nan)
            for number, step in enumerate(steps):
                scaled = values * gain[rows, None] + shift[rows, None] if number else values
                own_gain, own_shift = step.factors(scaled)
                gain[rows], shift[rows] = gain[rows] * own_gain, shift[rows] * own_gain + own_shift
    return gain, shift


def transformed(steps: Sequence[Step], spectra: Spectra) -> Doubles:
    """Apply any steps, returning all rows of the stored table; undefined values are not finite."""
    result = np.zeros(spectra.stored.shape)
    with np.errstate(all="ignore"):
        for rows in spectra.slabs():
            values = spectra.take(rows).decode(missing=np.nan)
            for step in steps:
                if isinstance(step, RowScaling):
                    gain, shift = step.factors(values)
                    values = values * gain[:, None] + shift[:, None]
                else:
                    values = step(values)
                values[np.isinf(values)] = np.nan
            result[spectra.rows[rows]] = values
    return result


def _mean_product(values: Doubles, factor: Doubles) -> Doubles:
    """Average over the values present, so that a gap does not change a spectrum's scale."""
    means: Doubles = np.vecdot(values, factor) / values.shape[1]
    if (gaps := np.isnan(means)).any():
        products = (values * factor)[gaps]
        means[gaps] = np.nansum(products, axis=1) / (~np.isnan(products)).sum(axis=1)
    return means


def _mean(values: Doubles) -> Doubles:
    return _mean_product(values, np.ones(values.shape[1]))


def _dividing_by(sizes: Doubles) -> Factors:
    return np.where(sizes > 0, 1 / sizes, np.nan), np.zeros(len(sizes))


def _by_norm(values: Doubles) -> Factors:
    return _dividing_by(np.sqrt(_mean_product(values, values) * values.shape[1]))


def _by_area(values: Doubles) -> Factors:
    return _dividing_by(_mean(values) * values.shape[1])


def _by_reference(line: Flags, values: Doubles) -> Factors:
    return _dividing_by(_mean(values[:, line]))


def _standard_normal_variate(values: Doubles) -> Factors:
    mean = _mean(values)
    centred = values - mean[:, None]
    count = values.shape[1] - (np.isnan(values).sum(axis=1) if np.isnan(values.min()) else 0)
    spread = np.sqrt(_mean_product(centred, centred) * count / (count - 1))
    gain, _ = _dividing_by(np.where(spread > 1e-14 * np.abs(mean), spread, 0.0))
    return gain, -mean * gain


def _reference_line(text: str, channels: Channels) -> Flags:
    if channels.are_named:
        return channels.select(text)
    if ends := re.fullmatch(f"{_NUMBER}-{_NUMBER}", text):
        return channels.select([float(ends[1]), float(ends[2])])
    if re.fullmatch(_NUMBER, text):
        offsets = np.abs(channels.positions - float(text))
        if offsets.min() <= np.median(np.diff(np.sort(channels.positions))):
            line: Flags = np.arange(channels.size) == offsets.argmin()
            return line
    raise DasksomError(f"The reference line {text} is not among the {channels.describe()} in use.")


def _savitzky_golay(window: int, order: int, derivative: int, values: Doubles) -> Doubles:
    from scipy.signal import savgol_filter

    gaps, places = np.isnan(values), np.arange(values.shape[1])
    bridged = np.where(gaps, 0.0, values)
    for row in np.flatnonzero(gaps.any(axis=1) & ~gaps.all(axis=1)):
        bridged[row] = np.interp(places, places[~gaps[row]], values[row, ~gaps[row]])
    return np.where(gaps, np.nan, savgol_filter(bridged, window, order, derivative))


def _remove_continuum(positions: Doubles, values: Doubles) -> Doubles:
    from dasksom.search.kernels.hull import upper_hulls

    order = np.argsort(positions, kind="stable")
    continuum = values.take(order, axis=1)
    upper_hulls(positions[order], continuum, np.empty(len(order), np.int64))
    continuum = continuum.take(np.argsort(order), axis=1)
    return np.where(continuum > 0, values / continuum, np.nan)


_PLAIN_STEPS: dict[str, Step] = {
    "l2": RowScaling(_by_norm),
    "snv": RowScaling(_standard_normal_variate),
    "area": RowScaling(_by_area),
    "sqrt": np.sqrt,
    "log1p": np.log1p,
}
