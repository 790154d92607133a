import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from cube_files import CUBE, WAVELENGTHS, decoded, fits_image, opened, stored, write_fits

from dasksom.core.errors import DasksomError

PLANES = CUBE.transpose(2, 0, 1)
SKY = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 53.1, "CRVAL2": 27.8}


def test_data_extension_and_side_arrays(tmp_path):
    extensions = (
        fits_image(PLANES // 2, "STAT"),
        fits_image(name="DATA"),
        fits_image(PLANES[0], "MAP"),
    )
    path = write_fits(tmp_path / "a.fits", *extensions)
    for variable, expected in {None: CUBE, "stat": CUBE // 2, "2": CUBE, "MAP": PLANES[0]}.items():
        np.testing.assert_array_equal(stored(opened(path, variable=variable)), expected)


def test_several_candidates_are_listed(tmp_path):
    path = write_fits(tmp_path / "a.fits", fits_image(name="BLUE"), fits_image(name="RED"))
    with pytest.raises(DasksomError, match=r"variable=.*BLUE \(18 × 37 × 21\), RED"):
        opened(path)
    with pytest.raises(DasksomError, match=r"variable=.*1 \(18 × 37 × 21\), 2 "):
        opened(write_fits(tmp_path / "b.fits", fits_image(), fits_image()))


def test_cube_without_wcs_needs_band_dim(tmp_path):
    fits.writeto(tmp_path / "a.fits", PLANES)
    with pytest.raises(DasksomError, match=r"band_dim=.*0 \(NAXIS3 = 18\), 1 \(NAXIS2 = 37\)"):
        opened(tmp_path / "a.fits")
    np.testing.assert_array_equal(stored(opened(tmp_path / "a.fits", band_dim=0)), CUBE)


@pytest.mark.parametrize(
    "cards",
    [
        {"CTYPE3": "AWAV", "CD1_1": -1e-4, "CD2_2": 1e-4, "CD3_3": 1.25},
        {"CTYPE3": "WAVE", "CDELT3": 2.0, "PC3_3": 0.5},
        {"CTYPE3": "WAVE-LOG", "CDELT3": 100.0},
        {"CTYPE3": "WAVE-F2W", "CDELT3": 100.0},
    ],
)
def test_wavelengths_agree_with_wcslib(tmp_path, cards):
    hdu = fits_image(PLANES, CRVAL3=4750.0, CRPIX3=4.5, CUNIT3="Angstrom", **SKY, **cards)
    labels = opened(write_fits(tmp_path / "a.fits", hdu)).band_labels
    metres = WCS(hdu.header).spectral.pixel_to_world_values(np.arange(18))
    np.testing.assert_allclose(labels, metres * 1e10, rtol=1e-12)
    assert labels.units == "Angstrom"


def test_wavelength_extension(tmp_path):
    extensions = fits_image(PLANES, "FLUX", **SKY), fits_image(WAVELENGTHS, "WAVE", BUNIT="nm")
    source = opened(write_fits(tmp_path / "a.fits", *extensions))
    np.testing.assert_array_equal(stored(source), CUBE)
    np.testing.assert_array_equal(source.band_labels, WAVELENGTHS)


def test_row_stacked_spectra_on_a_logarithmic_axis(tmp_path):
    hdu = fits_image(CUBE[0], CTYPE1="LINEAR", CRVAL1=3.5, CDELT1=0.01, **{"DC-FLAG": 1})
    source = opened(write_fits(tmp_path / "a.fits", hdu))
    np.testing.assert_array_equal(stored(source), CUBE[0])
    np.testing.assert_allclose(source.band_labels, np.logspace(3.5, 3.67, 18))


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
def test_stokes_axis_is_dropped(tmp_path, kind):
    cards = {"CTYPE3": "FREQ", "CRVAL3": 1.4e9, "CDELT3": -1e3, "CTYPE4": "STOKES", **SKY}
    source = opened(write_fits(tmp_path / "a.fits", fits_image(PLANES[None], kind=kind, **cards)))
    np.testing.assert_array_equal(stored(source), CUBE)
    assert source.band_labels[2] == 1.4e9 - 2e3


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
def test_scaling_agrees_with_astropy(tmp_path, kind):
    hdu = fits_image(kind=kind, BSCALE=0.5, BZERO=100.0, BLANK=int(CUBE[0, 0, 0]))
    path = write_fits(tmp_path / "a.fits", hdu)
    expected = fits.getdata(path).transpose(1, 2, 0)
    assert np.isnan(expected[0, 0, 0])
    np.testing.assert_array_equal(decoded(opened(path)), expected)


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
@pytest.mark.parametrize("dtype", ["u2", "i1", "f4"])
def test_other_types_agree_with_astropy(tmp_path, kind, dtype):
    path = write_fits(tmp_path / "a.fits", fits_image(PLANES.astype(dtype) * 21, kind=kind, **SKY))
    np.testing.assert_array_equal(decoded(opened(path)), fits.getdata(path).transpose(1, 2, 0))
