"""The steps from stored values to preprocessed spectra, which a map replays on new data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import xarray as xr

from dasksom.core.arrays import Doubles, Flags
from dasksom.core.errors import DasksomError
from dasksom.io.source import Source
from dasksom.model.channels import Channels
from dasksom.model.inputs import TARGET, UNLAYERED, Inputs
from dasksom.model.preparing import Preparation, ScenePreparation
from dasksom.model.preprocessing import build_steps, only_scales_rows
from dasksom.model.screening import Screen
from dasksom.model.settings import Settings, for_layer


@dataclass(frozen=True, eq=False)
class Layer:
    """One measurement of the samples: its channels, those of them in use, and their steps."""

    name: str
    channels: Channels
    kept: Flags
    preprocess: tuple[str, ...] = ()
    nodata: tuple[float, ...] = ()  # that the user declared

    @property
    def n_kept(self) -> int:
        """The number of channels in use."""
        return int(self.kept.sum())

    def labelled(self, values: Doubles, *leading_dims: str) -> xr.DataArray:
        """Put values for the channels in use on the whole axis, with NaN for those left out."""
        full = np.full((*values.shape[:-1], self.channels.size), np.nan)
        full[..., self.kept] = values
        return xr.DataArray(full, self.channels.coords, (*leading_dims, self.channels.dim))


@dataclass(frozen=True, eq=False)
class Recipe:
    """How to prepare spectra. The kept channels of all layers lie side by side."""

    layers: tuple[Layer, ...]
    max_missing: float
    skip_flat: bool
    uses_ivar: bool

    @classmethod
    def for_training(cls, inputs: Inputs, settings: Settings) -> Self:
        """Keep the channels that are asked for and that no scene marks as bad."""
        sources = inputs.scenes[0].layers
        for option in ("preprocess", "bands", "band_dim", "layer_weights"):
            setting = getattr(settings, option)
            if isinstance(setting, Mapping) and (unknown := set(setting) - set(sources)):
                raise DasksomError(
                    f"{option} names the layer {min(unknown)!r}, but {_listing(list(sources))}."
                )
        layers = []
        for name, first in sources.items():
            channels = Channels.of(first)
            if name == TARGET:
                layers.append(Layer(name, channels, channels.select(None)))
                continue
            kept = channels.select(for_layer(settings.bands, name))
            own = [scene.layers[name] for scene in inputs.scenes]
            for source in own:
                kept &= ~source.bad_bands[channels.find_in(source, first.name)]
            # Only what holds for all scenes is taken for a convention of these data.
            nodata = set.intersection(*(set(source.encoding.users_nodata) for source in own))
            steps = for_layer(settings.preprocess, name, ())
            layers.append(Layer(name, channels, kept, steps, tuple(sorted(nodata))))
        recipe = cls(tuple(layers), settings.max_missing, settings.skip_flat, inputs.has_ivar)
        recipe._check()
        return recipe

    @property
    def is_layered(self) -> bool:
        """Whether the data came as named layers."""
        return self.layers[0].name != UNLAYERED

    @property
    def n_channels(self) -> int:
        """The number of channels in use."""
        return sum(layer.n_kept for layer in self.layers)

    @property
    def spans(self) -> dict[str, slice]:
        """Where each layer's channels lie among all that are in use."""
        stops = np.cumsum([layer.n_kept for layer in self.layers]).tolist()
        pairs = zip(self.layers, stops, strict=True)
        return {layer.name: slice(stop - layer.n_kept, stop) for layer, stop in pairs}

    @property
    def bytes_per_value(self) -> int:
        """The most that preparing a piece takes for each of its values, beyond the stored ones."""
        rewrites = not all(only_scales_rows(layer.preprocess) for layer in self.layers)
        return 10 + 8 * (rewrites + self.uses_ivar + (len(self.layers) > 1))

    def labelled(self, values: Doubles, *leading_dims: str) -> dict[str, xr.DataArray]:
        """Split values for the channels in use by layer, and label them."""
        spans = self.spans
        return {
            layer.name: layer.labelled(values[..., spans[layer.name]], *leading_dims)
            for layer in self.layers
        }

    def side_by_side(
        self, name: str, values: Doubles, *leading_dims: str
    ) -> dict[str, xr.DataArray]:
        """Label values for one Dataset, in which each layer's names start with its own."""
        return {
            f"{layer}_{name}" if layer else name: array.rename(
                {array.dims[-1]: f"{layer}_band"} if layer else {}
            )
            for layer, array in self.labelled(values, *leading_dims).items()
        }

    def keeping(self, usable: Flags) -> "Recipe":
        """Leave out more channels, given a flag for each that is in use."""
        layers = []
        for layer in self.layers:
            kept = layer.kept.copy()
            kept[layer.kept] = usable[self.spans[layer.name]]
            layers.append(replace(layer, kept=kept))
        recipe = replace(self, layers=tuple(layers))
        recipe._check()
        return recipe

    def only(self, names: Sequence[str]) -> tuple["Recipe", Flags]:
        """Return the recipe for some layers, and which of the channels in use are theirs."""
        if unknown := [name for name in names if name not in self.spans]:
            given = (
                "X is a single array"
                if unknown == [UNLAYERED]
                else f"X has the layer {unknown[0]!r}"
            )
            raise DasksomError(f"{given}, but for this map {_listing(list(self.spans))}.")
        is_theirs = np.concatenate(
            [np.full(layer.n_kept, layer.name in names) for layer in self.layers]
        )
        return replace(
            self, layers=tuple(layer for layer in self.layers if layer.name in names)
        ), is_theirs

    def preparation(self, inputs: Inputs, *, inspect: bool = False) -> Preparation:
        """Match the scenes' channels to the recipe's, and return what prepares their pieces."""
        if inputs.has_ivar != self.uses_ivar:
            trained, given = ("with", "without") if self.uses_ivar else ("without", "with")
            raise DasksomError(
                f"The map was trained {trained} ivar, so it cannot take data {given} it: their "
                "quantization errors are in different units."
            )
        scenes = [
            ScenePreparation(
                scene.main.name,
                {
                    layer.name: self._screen(layer, scene.layers[layer.name])
                    for layer in self.layers
                },
                {name: source.encoding for name, source in scene.aligned.items()},
            )
            for scene in inputs.scenes
        ]
        return Preparation(scenes, inspect)

    def _screen(self, layer: Layer, source: Source) -> Screen:
        places = layer.channels.find_in(source, "the map")[layer.kept]
        is_target = layer.name == TARGET
        return Screen(
            source.encoding.declaring(layer.nodata),
            channels=None if np.array_equal(places, np.arange(source.n_channels)) else places,
            bad=source.bad_bands[places],
            steps=build_steps(layer.preprocess, layer.channels.subset(layer.kept)),
            max_missing=1.0 if is_target else self.max_missing,
            skip_flat=self.skip_flat and not is_target,
        )

    def _check(self) -> None:
        own = [layer for layer in self.layers if layer.name != TARGET]
        if (n_kept := sum(layer.n_kept for layer in own)) < 2:
            raise DasksomError(
                f"A map needs at least 2 usable channels, but there are {n_kept} "
                f"(n_features = {n_kept}). Channels outside bands=, bad bands and channels without "
                "any value do not count."
            )
        if empty := [layer.name for layer in self.layers if not layer.n_kept]:
            lacking = (
                "y has no labelled spectrum"
                if empty == [TARGET]
                else f"The layer {empty[0]!r} has no usable channel"
            )
            raise DasksomError(f"{lacking}.")
        if self.uses_ivar and len(self.layers) > 1:
            raise DasksomError(
                "ivar cannot be combined with layers or targets: it would undo their weights. "
                "Leave it out, or give a supervised map target_weight=0."
            )
        if self.uses_ivar and not only_scales_rows(own[0].preprocess):
            raise DasksomError(
                f"ivar cannot be carried through preprocess={own[0].preprocess}. Only steps that "
                "rescale a spectrum can: l2, snv, area and reference."
            )


def _listing(names: Sequence[str]) -> str:
    named = [name for name in names if name not in (UNLAYERED, TARGET)]
    return (
        f"the data are a dict or Dataset of the layers {named}"
        if named
        else "the data are a single array"
    )
