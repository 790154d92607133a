import csv
import io
import pickle
import tracemalloc

import numpy as np
import openpyxl
import pandas as pd
import pytest
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import dasksom
from dasksom.core.errors import DasksomError
from dasksom.io.formats import open_path, table
from dasksom.io.request import Request
from dasksom.io.source import Reader

WAVELENGTHS = 400.5 + 10 * np.arange(12)
SPECTRA = np.random.default_rng(0).uniform(-1, 3, (15, 12)).round(5)
SPECTRA[[0, 4, 14], [3, 0, 11]] = np.nan
NAMES = ["007", "Müller µ", '5" disk', "a,b;c", "=1+1", "NA", "#1", "1e5", *"stuvwxy"]
IDS = [2**63 + 7 * number**2 for number in range(15)]
PROTEIN = np.random.default_rng(1).uniform(8, 14, 15).round(2)


def cells(number=str, header=None, empty=""):
    """The table as rows of cells: three side columns, then the spectra."""
    rows = [["name", "id", "protein", *map(header or number, WAVELENGTHS.tolist())]]
    for name, id_, protein, row in zip(NAMES, IDS, PROTEIN.tolist(), SPECTRA.tolist(), strict=True):
        values = [empty if np.isnan(value) else number(value) for value in row]
        rows.append([name, str(id_), number(protein), *values])
    return rows


def text(rows, separator=",", **dialect):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator, lineterminator="\n", **dialect).writerows(rows)
    return stream.getvalue()


def comma(value):
    return str(value).replace(".", ",")


def inserted(at, *extra):
    rows = cells()
    return text([*rows[:at], *extra, *rows[at:]])


def summary(label):
    return [label, "", "", *np.nanmean(SPECTRA, 0).tolist()]


def transposed(rows):
    return [*zip(*rows, strict=True)]


def values_of(source):
    if isinstance(source.data, Reader):
        return source.data.read(tuple(slice(0, size) for size in source.data.shape))
    return source.data


def assert_is_the_table(source):
    assert_allclose(values_of(source), SPECTRA, rtol=1e-15)
    assert_array_equal(source.band_labels, WAVELENGTHS)
    assert source.coords["name" if "name" in source.coords else "sample"].values.tolist() == NAMES
    assert source.coords["id"].values.tolist() == IDS
    assert_allclose(source.coords["protein"], PROTEIN, rtol=1e-15)


@pytest.fixture(params=["kept", "streamed"])
def read(request, tmp_path, monkeypatch):
    """Open some text as a small file is opened, and as a large one is."""
    if request.param == "streamed":
        monkeypatch.setattr(table, "LARGEST_KEPT", 0)
        monkeypatch.setattr(table, "SPAN_CHARACTERS", 150)

    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        source = table.open_source(str(path), Request(**options))
        assert isinstance(source.data, Reader) == (request.param == "streamed")
        return source

    return read


SAVED = {
    "plain": text(cells()),
    "tabs": text(cells(), "\t"),
    "bars": text(cells(), "|"),
    "blanks": text(cells(empty="NaN"), " ").replace(" -", "    -"),
    "semicolons": text(cells(), ";"),
    "decimal commas": text(cells(comma), ";"),
    "decimal commas and tabs": text(cells(comma), "\t"),
    "decimal commas in quotes": text(cells(comma)),
    "decimal commas under points": text(cells(comma, header=str), ";"),
    "all quoted": text(cells(), quoting=csv.QUOTE_ALL),
    "padded": text(cells(lambda value: f" {value} ")),
    "exponents": text(cells(lambda value: f"{value:.6E}")),
    "fortran": text(cells(lambda value: f"{value:.6E}".replace("E", "D"), header=str)),
    "minus signs": text(cells(lambda value: str(value).replace("-", "−"))),
    "trailing separators": text(cells()).replace("\n", ",\n"),
    "trailing separators below": text([cells()[0], *[[*row, ""] for row in cells()[1:]]]),
    "some trailing separators": text(cells()).replace("\ns,", ",,\ns,"),
    "margin": text([["", *row] for row in cells()]),
    "no last line end": text(cells()).rstrip("\n"),
    "titles": inserted(0, ["Barley", " 2024"], [], ["Scans", 32]),
    "padded titles": inserted(0, ["Barley", *[""] * 14], ["Scans", 32, *[""] * 13]),
    "separator hint": "sep=;\n" + text(cells(), ";"),
    "comments": '# said "hi\n#Range=\t100\n' + inserted(5, ["# lamp changed", 12]),
    "commented header": "# " + text(cells()),
    "units": inserted(1, ["", "", "%", *["a.u."] * 12]),
    "types and flags": inserted(1, ["d", "c", "c", *["c"] * 12], ["class"]),
    "blank rows": inserted(3, [], [""] * 15, [" "]) + "\n\n",
    "footer": inserted(16, [], ["End of data"]),
    "total": inserted(16, ["Total", "", "", *np.nansum(SPECTRA, 0).tolist()], []),
    "mean and deviation": inserted(16, [], summary("Mean"), summary("SD"), summary("Max")),
    "total and average": inserted(16, summary("Total"), summary(" AVERAGE")),
    "mean on top": inserted(1, summary("Mean spectrum"), summary("Std. Dev.")),
    "band widths": inserted(1, ["FWHM (nm)", "", "", *[5.5] * 12]),
    "means in columns": text(transposed([*cells(), summary("mean"), summary("std")])),
    "dashes for units": inserted(1, ["", "", *["-"] * 13]),
    "joined files": inserted(8, cells()[0]),
    "in columns": text(transposed(cells())),
    "in columns with commas": text(transposed(cells(comma)), ";"),
    "in columns with units": text(transposed(cells(header="{} nm".format))),
    **{f"missing as {word}": text(cells(empty=word)) for word in ("NA", "#N/A", "?", "-", "nAn")},
    **{
        f"headers as {form}": text(cells(header=form.format))
        for form in ("X{}", "{} nm", "{}nm", "wl_{}", "{} (cm-1)")
    },
    **{
        f"lines end in {end!r}": text(cells()).replace("\n", end)
        for end in ("\r\n", "\r", "\r\r\n")
    },
    **{
        encoding: text(cells(), "\t").replace("\n", "\r\n").encode(encoding)
        for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
    },
}


@pytest.mark.parametrize("way", SAVED)
def test_one_table_reads_the_same_however_it_is_saved(read, way):
    assert_is_the_table(read(SAVED[way]))


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
    book.save(path)
    return str(path)


@pytest.mark.parametrize(
    "rows",
    [cells(float), cells(), cells(comma), transposed(cells(float)), [["Title"], [], *cells(float)]],
    ids=["numbers", "text", "text with commas", "in columns", "title"],
)
def test_a_workbook_reads_like_text(tmp_path, rows):
    path = workbook(tmp_path / "table.xlsx", notes=[["Scans", 32]], spectra=rows, empty=[])
    assert_is_the_table(table.open_source(path, Request()))


def test_a_workbook_with_macros_opens(tmp_path):
    path = workbook(tmp_path / "table.xlsm", spectra=cells(float))
    assert_is_the_table(open_path(str(path), Request()))


def test_several_sheets_of_spectra_are_listed(tmp_path):
    path = workbook(tmp_path / "table.xlsx", first=cells(float)[:5], second=cells(float))
    with pytest.raises(DasksomError, match=r"variable=.*first \(5 × 15\), second \(16 × 15\)"):
        table.open_source(path, Request())
    assert_is_the_table(table.open_source(path, Request(variable="second")))


def test_a_bad_workbook_is_named_with_the_place(tmp_path):
    rows, path = cells(float), tmp_path / "table.xlsx"
    rows[6][5] = "high"
    with pytest.raises(DasksomError, match=r"table\.xlsx, line 9, column 6 holds 'high'"):
        table.open_source(workbook(path, spectra=[[], [], *rows]), Request())
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(DasksomError, match=r"table\.xlsx cannot be read"):
        table.open_source(str(path), Request())


def test_a_cell_may_span_lines(read):
    rows = cells()
    for row in rows[1:]:
        row[0] = 'first line\n\n1,2 "second"\n' + "long " * 40 + "line"
    source = read(text(rows))
    assert source.coords["name"].values.tolist() == [row[0] for row in rows[1:]]
    assert_array_equal(values_of(source), SPECTRA)


def test_side_columns_may_stand_anywhere(read):
    rows = [[*row[3:9], row[2], *row[9:], row[0], row[1]] for row in cells()]
    assert_is_the_table(read(text(rows)))


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("columns", [WAVELENGTHS, np.roll(WAVELENGTHS[::-1], 5), range(12)])
def test_what_pandas_writes(read, columns, index):
    source = read(pd.DataFrame(SPECTRA, columns=columns).to_csv(index=index))
    assert_array_equal(values_of(source), SPECTRA)
    if isinstance(columns, range):
        assert source.band_labels is None
    else:
        assert_array_equal(source.band_labels, columns)


def test_what_pandas_writes_in_columns(read):
    source = read(pd.DataFrame(SPECTRA, NAMES, WAVELENGTHS).T.to_csv())
    assert_array_equal(values_of(source), SPECTRA)
    assert source.coords["sample"].values.tolist() == NAMES


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
@pytest.mark.parametrize("header", [[], WAVELENGTHS.tolist(), list("abcdefghijkl")])
def test_what_numpy_writes(read, separator, header):
    stream = io.StringIO()
    np.savetxt(stream, SPECTRA, delimiter=separator, header=separator.join(map(str, header)))
    source = read(stream.getvalue())
    assert_allclose(values_of(source), SPECTRA, rtol=1e-15)
    assert header == ([] if source.band_labels is None else source.band_labels.values.tolist())


def test_what_r_writes(read):
    source = read('"X.50.5" "X0" "X50.5"\n"a b" 1 2 NA\n"c" 6 4 5\n')
    assert_array_equal(values_of(source), [[1, 2, np.nan], [6, 4, 5]])
    assert_array_equal(source.band_labels, [-50.5, 0, 50.5])
    assert source.coords["sample"].values.tolist() == ["a b", "c"]


@pytest.mark.parametrize("header", [[], [WAVELENGTHS.tolist()], [list("abcdefghijkl")]])
@pytest.mark.parametrize(
    "first",
    [[""] * 9 + [1, 2, 0.5], np.linspace(0, 1, 12) ** 3, 100 * SPECTRA[1]],
    ids=["gaps", "rising", "bright"],
)
def test_an_odd_first_spectrum_is_no_header(read, header, first):
    curves = np.sort(np.random.default_rng(0).random((9, 12)))
    assert len(values_of(read(text([*header, first, *curves.tolist()])))) == 10


@pytest.mark.parametrize("header", ["990;1.000;1.010,5", "990;1,000;1,010.5", "990;1 000;1 010,5"])
def test_wavelengths_may_group_thousands(read, header):
    assert_array_equal(read(f"id;{header}\na;1;3;2\nb;6;4;5").band_labels, [990, 1000, 1010.5])


def test_headers_keep_their_own_decimal_mark(read):
    source = read("2.1818;2.203;2.2242\n0,56;0,27;0,16\n0,23;0,96;0,69\n0,3;0,1;0,2\n")
    assert_array_equal(source.band_labels, [2.1818, 2.203, 2.2242])


def test_a_few_bands_amid_like_counts_are_asked_about(read):
    counts = np.random.default_rng(0).integers(0, 400, (20, 4)) + np.array([500, 0, 1000, 500])
    with pytest.raises(DasksomError, match="line 1, may hold wavelengths or a first spectrum"):
        read(text([[490, 560, 665, 842], *counts]))
    source = read(text([["490 nm", "560 nm", "665 nm", "842 nm"], *counts]))
    assert_array_equal(values_of(source), counts)


def test_a_second_header_row_is_another_axis(read):
    wavenumbers = 1e7 / WAVELENGTHS
    source = read(inserted(1, ["Wavenumber (cm-1)", "", "", *wavenumbers.tolist()]))
    assert_is_the_table(source)
    assert_array_equal(source.coords["band_2"], wavenumbers)
    assert source.coords["band_2"].attrs == {"units": "cm-1"}


@pytest.mark.parametrize(
    "variables",
    [
        ["V1", "V2", "V3"],
        ["X1", "X2", "X3"],
        ["hsa-mir-21", "hsa-mir-93", "hsa-mir-96"],
        ["energy", "53BP1", "2021"],
    ],
)
def test_named_variables(read, variables):
    values = SPECTRA[:, :3]
    rows = [
        [id_, name, age, *row]
        for id_, name, age, row in zip(IDS, NAMES, PROTEIN, values, strict=True)
    ]
    content = text([["patient", "group", "age", *variables], *rows])
    assert read(content).band_labels.values.tolist() == ["age", *variables]
    source = read(content, side_columns=["age"])
    assert source.band_labels.values.tolist() == variables
    assert_array_equal(values_of(source), values)
    assert_array_equal(source.coords["age"], PROTEIN)
    assert source.coords["patient"].values.tolist() == IDS
    with pytest.raises(DasksomError, match=r"no column 'Age'.*patient, group, age"):
        read(content, side_columns=["Age"])


def test_named_variables_in_rows_of_their_own(read):
    content = "gene,a,b,c\nclass,x,y,x\nTP53,1,5,2\nage,30,50,40\nKRT8,4,3,6\n"
    source = read(content, orientation="columns", side_columns=["age"])
    assert_array_equal(values_of(source), [[1, 4], [5, 3], [2, 6]])
    labels = {name: coord.values.tolist() for name, coord in source.coords.items()}
    assert labels == {
        "band": ["TP53", "KRT8"],
        "sample": ["a", "b", "c"],
        "class": ["x", "y", "x"],
        "age": [30, 50, 40],
    }


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["007", "010", "12"], ["007", "010", "12"]),
        (["1.1", "1.10", "1.2"], ["1.1", "1.10", "1.2"]),
        ([str(2**53 + 1), "", "5"], [str(2**53 + 1), "", "5"]),
        ([str(10**30), "7", "5"], [str(10**30), "7", "5"]),
        ([str(2**53 + 1), "-7", "5"], [2**53 + 1, -7, 5]),
    ],
)
def test_identifiers_keep_every_digit(read, written, expected):
    rows = [[name, *row] for name, row in zip(written, SPECTRA, strict=False)]
    assert read(text([["id", *WAVELENGTHS], *rows])).coords["id"].values.tolist() == expected


def test_side_columns_of_one_name_are_all_kept(read):
    source = read("id,note,note,band,400,500,600\na,b,c,d,1,3,2\ne,f,g,h,6,4,5\n")
    assert [source.coords[name].values[0] for name in ("note", "note_2", "band_2")] == [*"bcd"]


@pytest.mark.parametrize(
    "header",
    [["Wavelength (nm)", *NAMES], ["Raman shift", *range(1, 16)], ["nm", *["Intensity"] * 15]],
)
@pytest.mark.parametrize("step", [1, -1], ids=["first", "last"])
def test_a_titled_column_is_the_axis(read, header, step):
    source = read(text(row[::step] for row in [header, *np.c_[WAVELENGTHS, SPECTRA.T].tolist()]))
    assert_array_equal(values_of(source), SPECTRA[::step])
    assert_array_equal(source.band_labels, WAVELENGTHS)


def test_an_axis_repeated_beside_each_spectrum_is_read_once(read):
    header = ["pixel", "wavelength", "a", "wavelength", "b"]
    columns = np.c_[np.arange(12), WAVELENGTHS, SPECTRA[1], WAVELENGTHS, SPECTRA[2]]
    assert_array_equal(values_of(read(text([header, *columns.tolist()]))), SPECTRA[1:3])
    columns[:, 3] += 1
    with pytest.raises(DasksomError, match="different axes in columns 2 and 4"):
        read(text([header, *columns.tolist()]))


@pytest.mark.parametrize(
    "header", [[], [["time", *"abcdefghijklmno"]], [["", *range(100, 130, 2)]]]
)
def test_an_unclear_orientation_is_asked_for(read, header):
    content = text([*header, *np.c_[WAVELENGTHS, SPECTRA.T].tolist()])
    with pytest.raises(DasksomError, match=r"orientation='columns'.*orientation='rows'"):
        read(content)
    assert_array_equal(values_of(read(content, orientation="columns")), SPECTRA)
    assert_array_equal(values_of(read(content, orientation="rows"))[:, -15:], SPECTRA.T)


def test_one_value_a_row_is_refused(read):
    long = pd.DataFrame(SPECTRA, columns=WAVELENGTHS).rename_axis(index="s", columns="wavelength")
    for table_ in (long.stack(), long.T.stack()):
        with pytest.raises(DasksomError, match="Pivot it"):
            read(table_.to_csv())


@pytest.mark.parametrize(
    ("cell", "other", "expected"),
    [
        ("1,234", "0,5", 1.234),
        ("1.234", "0.5", 1.234),
        ("1.234", "2.345,6", 1234),
        ("1,234", "2,345.6", 1234),
        ("1 234,5", "7", 1234.5),
        ("1'234.5", "7", 1234.5),
        ("12.5%", "7", 0.125),
    ],
)
def test_other_numbers_settle_a_mark(read, cell, other, expected):
    assert values_of(read(f"a;b\n{cell};987\n{other};12\n"))[0, 0] == expected


def test_open_spectra_takes_the_decimal_mark(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("a\tb\n987\t12\n1,234\t5\n")
    assert dasksom.open_spectra(path, decimal=".")[1, 0] == 1234


@pytest.mark.parametrize(
    "labels",
    [
        ["Good", "Average", "Poor"] * 4 + ["Average"] * 3,
        ["PD", "SD", "CR"] * 4 + ["SD"] * 3,
        ["Min", *"abcdef", "SD", *"ghijkl", "Max"],
        ["mean"] * 15,
    ],
)
def test_a_name_or_class_is_no_summary(read, labels):
    rows = [[label, *row] for label, row in zip(labels, SPECTRA, strict=True)]
    assert_array_equal(values_of(read(text([["kind", *WAVELENGTHS], *rows]))), SPECTRA)


def test_a_class_beside_a_name_is_no_summary(read):
    source = read("name,grade,400,500,600\na,Good,1,3,2\nb,Average,6,4,5\n")
    assert_array_equal(values_of(source), [[1, 3, 2], [6, 4, 5]])


def test_a_mean_below_numbered_rows_leaves_them_their_numbers(read):
    rows = [[number, *row] for number, row in enumerate(SPECTRA)]
    source = read(text([["run", *"abcdefghijkl"], *rows, ["Mean", *SPECTRA[1]]]))
    assert_array_equal(values_of(source), SPECTRA)
    assert source.coords["run"].values.tolist() == [*range(15)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (inserted(8, summary("Mean")), "row labelled 'Mean' as spectrum 8 of 16"),
        (inserted(16, summary("SD")), "row labelled 'SD' as spectrum 16 of 16"),
        (inserted(4, *map(summary, ["Mean", "SD"] * 2)), "row labelled 'SD' as spectrum 5 of 19"),
        (text([cells()[0], summary("Mean"), summary("SD")]), "row labelled 'Mean'"),
        (text(transposed([*cells()[:8], summary("avg"), *cells()[8:]])), "column labelled 'avg'"),
    ],
)
def test_any_other_summary_is_refused(read, content, message):
    with pytest.raises(DasksomError, match=rf"table\.csv has a {message}.*Delete it"):
        read(content)


CURVES = np.random.default_rng(3).random((15, 1)) + SPECTRA / 100


@pytest.mark.parametrize(
    ("column", "header"),
    [(0, ""), (11, ""), (0, "4oo.5"), (11, "51O.5"), (11, "510.5 nm"), (0, "#REF!")],
)
@pytest.mark.parametrize("named", [False, True])
def test_a_spoilt_first_or_last_wavelength_is_refused(read, column, header, named):
    rows = [[*WAVELENGTHS], *CURVES.tolist()]
    rows[0][column] = header
    if named:
        rows = [[name, *row] for name, row in zip(["name", *NAMES], rows, strict=True)]
    place = column + named + 1
    with pytest.raises(DasksomError, match=rf"line 1, column {place} holds '{header}' next to"):
        read(text(rows))
    source = read(text(rows), side_columns=[header or f"column_{place}"])
    assert_array_equal(values_of(source), np.delete(CURVES, column, 1))


@pytest.mark.parametrize(
    ("header", "values"),
    [("", PROTEIN), ("", [0, 1, 1] * 5), ("15N", PROTEIN), ("d13C", CURVES[:, 1] + 0.001)],
)
@pytest.mark.parametrize("column", [0, 12])
def test_other_columns_beside_the_wavelengths_are_side_columns(read, column, header, values):
    rows = [[*WAVELENGTHS], *CURVES.tolist()]
    rows = [[*r[:column], v, *r[column:]] for r, v in zip(rows, [header, *values], strict=True)]
    assert_array_equal(values_of(read(text(rows))), CURVES)


ODD_ROWS = [
    "",
    ",,,,,",
    '"", ,,,,',
    "# 1,2,3,4,5,6",
    '"# 1",2,3,4,5,6',
    "name,400,410,note,420,class",
    "#1,1,2,x,3,y",
    '"a,b",1,2,x,3,y',
    '"a,1,2,x,3,y\nb",1,2,x,3,y',
    '"5"" disk",1,2,x,3,y',
    '5" disk,1,2,x",3,y',
    '"é","1",2,"",NA,"ü"',
    ",,2,,,",
    "a,,,x,,y",
    "a, 1 ,-,x,3%,y",
    "a,1,2,x,3,y,",
    "a,True,2,x,3,y",
    "a,1,2,x,3\nb,1,2,x,3,y,z",
]


@given(st.dictionaries(st.integers(40, 199), st.sampled_from(ODD_ROWS)), st.integers(1, 400))
@settings(max_examples=60, deadline=None, derandomize=True)
def test_odd_rows_amid_regular_ones_read_as_they_do_cell_by_cell(tmp_path_factory, odd, length):
    rows = [odd.get(n, f"s{n},{n % 7}.5,{n % 5},x,-{n % 3}.25,c{n % 2}") for n in range(200)]
    path = tmp_path_factory.mktemp("odd") / "table.csv"
    path.write_text("\n".join([ODD_ROWS[5], *rows, ""]), "utf-8")

    def outcome():
        try:
            source = table.open_source(str(path), Request())
            return values_of(source), {name: c.values for name, c in source.coords.items()}
        except DasksomError as error:
            return str(error)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table.parser.Parser, "_read_csv", lambda *_, **__: float("no pandas"))
        expected = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table, "LARGEST_KEPT", 0)
        patch.setattr(table, "SPAN_CHARACTERS", length)
        np.testing.assert_equal(outcome(), expected)


def test_a_mark_that_nothing_settles_is_asked_for(read):
    content = "a\tb\n987\t12\n1,234\t5\n"
    with pytest.raises(DasksomError, match=r"line 3, holds '1,234'.*decimal='\.' or decimal=','"):
        read(content)
    assert values_of(read(content, decimal="."))[1, 0] == 1234
    assert values_of(read(content, decimal=","))[1, 0] == 1.234


@pytest.mark.parametrize("line", [2, 9, 16])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda row: [*row[:7], "high", *row[8:]], "column 8 holds 'high'"),
        (lambda row: [*row[:7], "TRUE", *row[8:]], "column 8 holds 'TRUE'"),
        (lambda row: [*row[:7], "1,234", *row[8:]], "column 8 holds '1,234'.*decimal="),
        (lambda row: row[:13], "column 14: the row has 13 cells where the others have 15"),
        (lambda row: row[:4], "column 5: the row has 4 cells"),
        (lambda row: [*row, "1"], "column 16: the row has 16 cells"),
    ],
)
def test_a_bad_row_is_named(read, line, damage, message):
    rows = cells()
    rows[line - 1] = damage(rows[line - 1])
    with pytest.raises(DasksomError, match=rf"table\.csv, line {line}, {message}"):
        values_of(read(text(rows)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no rows of numbers"),
        ("Dear all,\nthe spectra follow.\n", "holds no rows of numbers"),
        ("name,400,500,600\n", "no row"),
        (bytes(range(256)), "is not text"),
        ("id,a,b\nx,high,1\ny,2,3\nz,4,1\n", "line 2, column 2 holds 'high'"),
        (text(cells()).replace("450.5", "45o.5"), "line 1, column 9 holds '45o.5'"),
        (text(cells()) + "sampl", "line 17, column 2: the row has 1 cells"),
        (text(cells()) + '"sampl', "line 17, opens a quote"),
        (text([cells()[0][:-2], *cells()[1:]]), "13 headers in line 1, but 15 cells in line 2"),
        (text(transposed(cells())).replace("450.5", "45o.5"), "'45o.5' among the wavelengths"),
    ],
)
def test_what_is_no_whole_table_is_refused(read, content, message):
    with pytest.raises(DasksomError, match=rf"table\.csv.*{message}"):
        values_of(read(content))


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A streamed table with blank lines and comments, and its values."""
    values = np.random.default_rng(2).integers(0, 10**6, (4000, 100)) / 8
    lines = pd.DataFrame(values, columns=np.arange(400, 600, 2)).to_csv().splitlines()
    for line in range(3900, 0, -300):
        lines[line:line] = ["", "# a pause"]
    path = tmp_path_factory.mktemp("large") / "table.csv"
    path.write_text("\n".join(lines))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table, "LARGEST_KEPT", 0)
        patch.setattr(table, "SPAN_CHARACTERS", 2**17)
        return table.open_source(str(path), Request()).data, values


@given(st.lists(st.integers(0, 4000), min_size=2, max_size=2), st.integers(0, 99))
@settings(max_examples=25, deadline=None, derandomize=True)
def test_any_region_of_a_streamed_table(large, ends, channel):
    reader, values = large
    region = (slice(min(ends), max(ends)), slice(channel, 100))
    assert_array_equal(reader.read(region), values[region])


def test_a_streamed_table_is_neither_held_nor_sent(large):
    reader, values = large
    assert len(pickle.dumps(reader)) < values.nbytes / 100
    tracemalloc.start()
    reader.read((slice(2000, 2010), slice(0, 100)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 2


def test_a_worker_reads_a_streamed_table(large):
    reader, values = large
    region = (slice(1234, 2345), slice(0, 100))
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with Client(n_workers=1, threads_per_worker=1, **local) as client:
        assert_array_equal(client.submit(reader.read, region).result(), values[region])


def test_a_large_table_that_changes_encoding_is_refused(read, monkeypatch):
    monkeypatch.setattr(table.text, "ENCODING_BYTES", 200)
    with pytest.raises(DasksomError, match=r"not so throughout \(near .*M\\xfcller.*as UTF-8"):
        read(text(cells()).encode("cp1252"))


def test_a_table_cut_short_after_opening_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "LARGEST_KEPT", 0)
    path = tmp_path / "table.csv"
    path.write_text(text(cells()), "utf-8")
    source = table.open_source(str(path), Request())
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(DasksomError, match=r"table\.csv has changed or was cut short"):
        values_of(source)


@pytest.mark.parametrize(
    ("pattern", "shape", "start", "units", "labels"),
    [
        ("collagen.csv", (731, 234), [0.117, 0.118], None, "type"),
        ("basic_endmember*", (5, 224), [0, 0, 144.538462], None, "Class"),
        ("Honey2021.csv", (165, 450), [-0.0397, -0.0618], "nm", "band_2 sample"),
        (
            "auroranir*",
            (86, 351),
            [0.175704, 0.176151],
            None,
            "ID Spectrometer Cereal Variety Country Year Moisture Protein",
        ),
        ("micronir*", (88, 125), [0.062149, 0.057040], "nm", "sample"),
        ("labspec6*", (72, 498), [57, 53], "cm-1", "column_1 column_2"),
        ("Witec*", (25, 1024), [994, 992], "cm-1", "sample"),
    ],
)
def test_real_spectra(real_data, pattern, shape, start, units, labels):
    (path,) = (real_data / "files/tables").glob(pattern)
    source = table.open_source(str(path), Request())
    assert source.data.shape == shape
    assert_allclose(source.data[0, : len(start)], start, atol=1e-6)
    assert source.band_labels.dtype == float
    assert source.band_labels.attrs.get("units") == units
    assert list(source.coords) == ["band", *labels.split()]


@pytest.mark.parametrize("layer", ["mirna", "mrna", "protein"])
def test_real_named_variables(real_data, layer):
    path = real_data / f"arrays/tcga_{layer}.csv"
    expected = pd.read_csv(path, index_col=["sample", "subtype", "split"])
    source = table.open_source(str(path), Request())
    assert_array_equal(source.data, expected)
    assert source.band_labels.values.tolist() == list(expected)
    assert source.coords["subtype"].values.tolist() == [row[1] for row in expected.index]
