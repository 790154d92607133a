"""MATLAB files and NumPy archives."""

import h5py
import numpy as np
import pytest
from cube_files import CUBE, WAVELENGTHS, opened, stored, write_matlab5, write_matlab73, write_npz

from dasksom.core.errors import DasksomError

LABELS = CUBE[..., 0] % 4


@pytest.fixture(params=["npz", "matlab5", "matlab73"])
def save(request, tmp_path):
    return {
        "npz": lambda **arrays: write_npz(tmp_path / "a.npz", **arrays),
        "matlab5": lambda **arrays: write_matlab5(tmp_path / "a.mat", **arrays),
        "matlab73": lambda **arrays: write_matlab73(tmp_path / "a.mat", arrays),
    }[request.param]


def test_labels_and_bad_bands(save):
    path = save(scene=CUBE, gt=LABELS, band=np.arange(18), wl=WAVELENGTHS, bbl=np.arange(18) % 9)
    source = opened(path)
    np.testing.assert_array_equal(source.coords["gt"], LABELS)
    np.testing.assert_array_equal(source.band_labels, WAVELENGTHS)
    assert np.flatnonzero(source.bad_bands).tolist() == [0, 9]
    np.testing.assert_array_equal(stored(opened(path, variable="gt")), LABELS)


def test_wavelengths_settle_the_orientation(save):
    source = opened(save(A=CUBE[0].T, wavenumbers=WAVELENGTHS, protein=np.arange(21.0)))
    np.testing.assert_array_equal(stored(source), CUBE[0])
    assert source.coords["protein"].dims == ("sample",)


def test_unclear_orientation(save):
    path = save(A=CUBE[:18].transpose(2, 0, 1), wavelength=WAVELENGTHS)
    with pytest.raises(DasksomError, match=r"axes 0 and 1 .*band_dim="):
        opened(path)
    np.testing.assert_array_equal(stored(opened(path, band_dim=0)), CUBE[:18])


def test_several_candidates_are_listed(save):
    with pytest.raises(
        DasksomError, match=r"variable=.*dark \(2 × 21 × 18\), raw \(37 × 21 × 18\)"
    ):
        opened(save(dark=CUBE[:2], raw=CUBE, gt=LABELS))


def test_conventional_name_wins(save):
    np.testing.assert_array_equal(stored(opened(save(spectra=CUBE[0], photo=CUBE))), CUBE[0])


def test_errors_and_targets_are_passed_over(save):
    path = save(X=CUBE[0], X_err=CUBE[1], Y=CUBE[2, :, :3], wavelength=WAVELENGTHS)
    np.testing.assert_array_equal(stored(opened(path)), CUBE[0])


def test_matlab_struct_and_names(tmp_path):
    names = ["löss", "dry grass"]
    fields = {"X": CUBE[0, :2], "cells": np.array(names, object), "chars": names}
    path = write_matlab5(tmp_path / "a.mat", corn=fields, wheat={"X": CUBE[1]}, empty={})
    source = opened(path, variable="corn.X")
    np.testing.assert_array_equal(stored(source), CUBE[0, :2])
    assert source.coords["cells"].values.tolist() == source.coords["chars"].values.tolist() == names


def test_matlab73_names(tmp_path):
    names = ["löss", "dry grass"]
    path = write_matlab73(tmp_path / "a.mat", {"X": CUBE[0, :2]})
    with h5py.File(path, "r+") as file:

        def text(key, rows):
            file[key] = np.array([[ord(letter) for letter in row] for row in rows], "u2").T
            file[key].attrs["MATLAB_class"] = np.bytes_("char")
            return file[key].ref

        text("chars", [name.ljust(9) for name in names])
        file["cells"] = np.array([[text(f"#refs#/{n}", [n]) for n in names]], h5py.ref_dtype)
        file["cells"].attrs["MATLAB_class"] = np.bytes_("cell")
    coords = opened(path).coords
    assert coords["cells"].values.tolist() == coords["chars"].values.tolist() == names


def test_pickled_arrays_are_never_loaded(tmp_path):
    path = write_npz(tmp_path / "a.npz", spectra=CUBE[0, :2], notes=np.array([{}, {}]))
    assert "notes" not in opened(path).coords
    with pytest.raises(DasksomError, match="no array named 'notes'"):
        opened(path, variable="notes")
