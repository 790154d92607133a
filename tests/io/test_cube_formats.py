"""What holds for every cube format."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from cube_files import CUBE, WAVELENGTHS, WRITERS, decoded, epsg_of, opened, stored

import dasksom
from dasksom.core.errors import DasksomError

SINGLE_STREAMS = {"whole.fits.gz", "v5.mat", "v7.mat", "deflated.npz"}
LAZY = [name for name in WRITERS if name not in SINGLE_STREAMS]


def random_regions(count):
    rng = np.random.default_rng(1)
    for _ in range(count):
        yield tuple(
            slice(*sorted(rng.choice(n + 1, 2, replace=False).tolist())) for n in CUBE.shape
        )


@pytest.mark.parametrize("name", WRITERS)
def test_cube_reads_back(tmp_path, name):
    source = opened(WRITERS[name](tmp_path / name))
    assert source.dims == ("y", "x", "band")
    assert source.data.dtype.str[1:] == "i2"
    np.testing.assert_array_equal(decoded(source), CUBE)
    np.testing.assert_allclose(source.band_labels, WAVELENGTHS, rtol=1e-14)


@pytest.mark.parametrize("name", LAZY)
def test_regions_read_in_threads_after_pickling(tmp_path, name):
    packed = pickle.dumps(opened(WRITERS[name](tmp_path / name)).data)
    assert len(packed) < CUBE.nbytes / 10
    regions = list(random_regions(24))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(pickle.loads(packed).read, regions))
    for region, values in zip(regions, results, strict=True):
        np.testing.assert_array_equal(values, CUBE[region])
        owner = values
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        assert owner.nbytes == values.nbytes


@pytest.mark.parametrize(
    ("name", "chunks"),
    [
        ("bsq-big.img", (1, 1, 1)),
        ("deflate-tiles.tif", (16, 16, 18)),
        ("lzw-band.tif", (37, 21, 1)),
        ("contiguous.h5", (1, 1, 1)),
        ("gzip.h5", (5, 7, 4)),
        ("zlib.nc", (9, 9, 1)),
        ("tiles.fits.fz", (1, 21, 1)),
    ],
)
def test_chunks_are_what_is_decoded_whole(tmp_path, name, chunks):
    assert opened(WRITERS[name](tmp_path / name)).data.chunks == chunks


@pytest.mark.parametrize("name", [name for name in WRITERS if not name.endswith(".zspy")])
def test_truncated_file_is_named(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(DasksomError, match=name):
        opened(path)


@pytest.mark.filterwarnings("ignore:File may have been truncated")
@pytest.mark.parametrize("name", [name for name in LAZY if not name.endswith(".zspy")])
def test_file_truncated_after_opening_is_named(tmp_path, name):
    path = tmp_path / name
    source = opened(WRITERS[name](path))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(DasksomError, match=name):
        stored(source)


@pytest.mark.parametrize("name", sorted(WRITERS.keys() - {"classic.nc", "records.nc"}))
def test_cube_at_a_url(tmp_path, name):
    source = opened(f"local://{WRITERS[name](tmp_path / name)}")
    np.testing.assert_array_equal(decoded(source), CUBE)


@pytest.mark.parametrize(
    ("name", "library", "extra"),
    [
        ("bil-big.img", "spectral.io.envi", "envi"),
        ("band.tif", "rasterio", "geotiff"),
        ("gzip.h5", "h5py", "hdf5"),
        ("zlib.nc", "h5netcdf", "netcdf"),
        ("plain.fits", "astropy.io.fits", "fits"),
    ],
)
def test_missing_library_names_its_extra(tmp_path, monkeypatch, name, library, extra):
    path = WRITERS[name](tmp_path / name)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(DasksomError, match=rf"pip install .*\[{extra}\]"):
        opened(path)


REAL_FILES = {
    "files/envi/emit*.hdr": ((10, 10, 285), (0.029903, 0.031269), 41),
    "files/envi/ang*.hdr": ((10, 10, 432), (-0.115269, -0.107338), 59),
    "files/envi/corn*.hdr": ((31, 43, 580), (22, 18), 0),
    "files/envi/CA*.hdr": ((13, 16, 427), (-0.859998, -0.862922), 0),
    "files/envi/4_*.hdr": ((8, 8, 9), (1.312668, 1.309442), 0),
    "files/envi/library_berlin.hdr": ((75, 177), (589.956120, 655.978173), 0),
    "files/envi/s07*.sli": ((3139, 224), (0.383150, 0.392840), 0),
    "files/geotiff/enmap*.tif": ((32, 32, 224), (318, 331), 6),
    "files/geotiff/L7*.tif": ((352, 349, 6), (69, 56), 0),
    "files/hdf5/ex.h5": ((30, 30, 426), (267, 237), 0),
    "files/fits/subcub*.fits": ((30, 30, 500), (0.506603, 0.489243), 0),
    "files/zarr/*.zspy": ((10, 10), (0, 1), 0),
}


def real_file(real_data: Path, pattern):
    (path,) = real_data.glob(pattern)
    return path


@pytest.mark.parametrize("pattern", REAL_FILES)
def test_real_file(real_data, pattern):
    shape, start, n_bad = REAL_FILES[pattern]
    source = opened(real_file(real_data, pattern))
    assert source.data.shape == shape
    np.testing.assert_allclose(stored(source).reshape(-1)[:2], start, rtol=0, atol=1e-6)
    assert source.bad_bands.sum() == n_bad
    assert (source.band_labels is None) == ("L7" in pattern or "zspy" in pattern)


@pytest.mark.parametrize(
    ("pattern", "first", "units", "scale", "epsg"),
    [
        ("files/envi/ang*.hdr", 346.2995778, "nm", 1, 32612),
        ("files/envi/CA*.hdr", 717.42, "cm-1", 1, None),
        ("files/geotiff/enmap*.tif", 418.24, "nm", 1e-4, 32633),
        ("files/hdf5/ex.h5", 383.5, None, 1e-4, 32611),
        ("files/fits/subcub*.fits", 4750, "Angstrom", 1, None),
    ],
)
def test_real_metadata(real_data, pattern, first, units, scale, epsg):
    source = opened(real_file(real_data, pattern))
    assert source.band_labels[0] == pytest.approx(first, rel=1e-3)
    assert source.band_labels.attrs.get("units") == units
    assert source.encoding.scale == scale
    assert epsg_of(source) == epsg


@pytest.mark.parametrize("name", ["indian_pines", "libs_cranb", "nir_soil"])
def test_real_archive(real_data, name):
    source = opened(path := real_data / "arrays" / f"{name}.npz")
    with np.load(path) as archive:
        np.testing.assert_array_equal(stored(source), archive["spectra"])
        np.testing.assert_array_equal(source.band_labels, archive["wavelength"])
        assert set(source.leading_coords) == set(archive) - {"spectra", "wavelength", "window"}


def fitted_units(spectra):
    som = dasksom.SOM(grid=(5, 4), epochs=4, progress=False).fit(spectra)
    return np.asarray(som.predict(spectra))


@pytest.fixture(scope="module")
def units_in_memory():
    return fitted_units(CUBE)


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_units(tmp_path, units_in_memory, name):
    np.testing.assert_array_equal(fitted_units(WRITERS[name](tmp_path / name)), units_in_memory)


@pytest.mark.parametrize("pattern", REAL_FILES)
def test_real_file_gives_a_map(real_data, pattern):
    path = real_file(real_data, pattern)
    som = dasksom.SOM(epochs=10, progress=False).fit(path)
    units = np.asarray(som.predict(path))
    assert units.shape == REAL_FILES[pattern][0][:-1]
    spectra = dasksom.open_spectra(path).values[units >= 0][:, ~opened(path).bad_bands]
    assert len(spectra) == som.n_spectra_ >= 0.4 * units.size
    assert som.quantization_error_**2 < np.nanvar(spectra, axis=0).sum()
