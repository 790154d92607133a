"""What a map was told about its data holds for all that follows."""

import numpy as np
import pytest
from made_spectra import labelled, mixtures
from numpy.testing import assert_allclose, assert_array_equal

import dasksom
from dasksom import SOM, DasksomError


def test_a_declared_nodata_value_is_remembered(tmp_path):
    spectra = mixtures()
    spectra[:5, 2] = spectra[7] = -9999
    np.save(tmp_path / "table.npy", spectra)
    declared = dasksom.open_spectra(tmp_path / "table.npy", nodata=-9999)
    SOM((4, 3), epochs=3).fit(declared).save(tmp_path / "map.som")
    som = dasksom.load(tmp_path / "map.som")
    assigned = som.assign(spectra)
    assert assigned.unit[7] == -1
    assert_array_equal(assigned.qe, som.assign(np.where(spectra == -9999, np.nan, spectra)).qe)
    assert dasksom.stability(som, spectra, runs=2, random_state=0).per_spectrum[7].isnull()


def test_a_labelled_start_is_matched_by_wavelength_and_by_layer():
    spectra = labelled(mixtures())
    codebook = SOM((4, 3), epochs=3).fit(spectra).codebook_
    shuffled = spectra.roll(wavelength=3, roll_coords=True)
    adopted = SOM((4, 3), init=codebook, epochs=0).fit(shuffled)
    assert_array_equal(adopted.codebook_.sortby("wavelength"), codebook)
    with pytest.raises(DasksomError, match="wavelengths differ"):
        SOM((4, 3), init=codebook).fit(spectra.assign_coords(wavelength=spectra.wavelength + 50))

    layers = {"low": spectra[:, :4], "high": spectra[:, 4:]}
    start = {"high": codebook[:, 4:], "low": codebook[:, :4]}
    assert_array_equal(SOM((4, 3), init=start, epochs=0).fit(layers).codebook_["low"], start["low"])


def test_stability_uses_the_maps_channels_whatever_their_order():
    spectra = labelled(mixtures())
    som = SOM((4, 3), epochs=3, bands=np.arange(spectra.shape[1]) < 4).fit(spectra)
    forward, backward = (
        dasksom.stability(som, X, runs=2, random_state=0) for X in (spectra, spectra[:, ::-1])
    )
    assert_allclose(backward.quantization_error, forward.quantization_error)


def test_the_codebook_is_over_unit_and_band_whatever_the_data_call_it():
    spectra = labelled(mixtures())
    som = SOM((4, 3), epochs=3).fit(spectra)
    assert (som.codebook_.dims, som.center_.dims) == (("unit", "band"), ("band",))
    for name in "band", "wavelength":
        assert_array_equal(som.codebook_[name], spectra.wavelength)


def test_an_axis_number_is_not_applied_twice(tmp_path):
    np.save(tmp_path / "columns.npy", mixtures().T)
    with pytest.raises(DasksomError, match="band_dim=0 picks"):
        SOM(band_dim=0).fit(dasksom.open_spectra(tmp_path / "columns.npy", band_dim=0))
