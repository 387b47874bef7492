import io
import zipfile

import numpy as np
import pytest

from simlab.errors import BadInput
from simlab.recordings import tables
from simlab.recordings.tables import read_arrays, read_table

CLEAN = "t,a,b\n0.0,1.5,-2.0\n0.1,2.5,3e-2\n0.2,3.5,4.0\n"
VALUES = [[0, 1.5, -2], [0.1, 2.5, 0.03], [0.2, 3.5, 4]]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return read_table(tmp_path / "table.csv", **options)

    return read


SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 't,a,b\n"0,0","1,5",-2\n"0,1","2,5","0,03"\n"0,2","3,5",4\n',
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "title": "Run 3, left arm,\nrate,100,\n\n" + CLEAN,
    "comments": "# by our logger\n" + CLEAN.replace("\n0.", "\n# a note, 1, 2\n0."),
    "savetxt": "# " + CLEAN,
    "savetxt with spaces": "# " + CLEAN.replace(",", " "),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "no last newline": CLEAN[:-1],
    "cut off": CLEAN + "0.3,4.",
    "cut inside a number": CLEAN + "0.3,4.5,1e-",
    "header again": CLEAN.replace("0.2,", "t,a,b\n0.2,"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_table_reads_the_same_however_it_is_saved(read, text):
    table = read(text)
    assert table.names == ["t", "a", "b"]
    np.testing.assert_array_equal(table.values, VALUES)


def test_gaps_and_text_are_nan(read):
    table = read(",t,,mode,a\n0,0.0,,idle,\n1,0.1,,run,N/A\n2,0.2,,run,3\n")
    assert table.names == ["", "t", "", "mode", "a"]
    nan = np.nan
    np.testing.assert_array_equal(table.values, [[0, 0, nan, nan, nan], [1, 0.1, nan, nan, nan], [2, 0.2, nan, nan, 3]])


@pytest.mark.parametrize("units", ["s,deg,", "[s],(deg),-"])
def test_a_row_of_units_joins_the_names(read, units):
    table = read(CLEAN.replace("b\n", f"b\n{units}\n"))
    assert table.names == ["t [s]", "a [deg]", "b"]
    np.testing.assert_array_equal(table.values, VALUES)


def test_no_header(read):
    table = read(CLEAN.partition("\n")[2])
    assert table.names == ["", "", ""]
    np.testing.assert_array_equal(table.values, VALUES)


def test_a_real_qualisys_export(shared_data):
    table = read_table(shared_data / "hand_dfki" / "recording.tsv")
    assert table.values.shape == (6000, 65)
    assert len(table.preamble) == 11
    assert ["FREQUENCY", "100"] in table.preamble


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_random_tables_with_gaps_survive_many_blocks(read, monkeypatch, separator):
    monkeypatch.setattr(tables, "BLOCK_LENGTH", 2000)
    random = np.random.default_rng(0)
    values = random.normal(size=(500, 6)) * 10.0 ** random.integers(-8, 8, (500, 6))
    values[random.random(values.shape) < 0.1] = np.nan
    text = "\n".join(separator.join(map(str, row)) for row in ["abcdef", *values.tolist()]).replace("nan", "")
    fractions = []
    table = read(text.replace(".", "," if separator == ";" else "."), progress=fractions.append)
    np.testing.assert_array_equal(table.values, values)
    assert fractions == sorted(fractions)
    assert fractions[0] < fractions[-1] == 1


def test_a_late_bad_cell_has_its_line(read, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_LENGTH", 200)
    with pytest.raises(BadInput, match=r"line 303, column 2 \(a\): 'oops'"):
        read("Title\nt,a,b\n" + "1,2,3\n" * 300 + "1,oops,3\n1,2,3\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows of numbers"),
        ("t,a,b\n", "no rows of numbers"),
        (CLEAN.replace("1.5", "1.5x"), r"line 2, column 2 \(a\)"),
        (CLEAN.replace("2.5,", ""), "line 3 has 2 cells"),
        (CLEAN.replace("2.5", "2,5"), "line 3 has 4 cells"),
        (CLEAN.replace(",", ";").replace("2.5", "2,500"), "one decimal mark"),
        ("1," * 2**20, "longer than the limit"),
    ],
    ids=range(7),
)
def test_a_bad_table_names_the_cause(read, text, cause):
    with pytest.raises(BadInput, match=cause):
        read(text)


def test_arrays_of_numbers_and_text(tmp_path):
    np.savez_compressed(tmp_path / "log.npz", values=np.asfortranarray(VALUES), names=["a", "b"])
    arrays = read_arrays(tmp_path / "log.npz")
    assert arrays["values"].tolist() == VALUES
    assert arrays["names"].tolist() == ["a", "b"]


def test_bad_archives_name_the_cause(tmp_path):
    np.savez(tmp_path / "objects.npz", values=np.array([{}]))
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    with zipfile.ZipFile(tmp_path / "hollow.npz", "w") as archive:
        archive.writestr("values.npy", header.getvalue())
    (tmp_path / "text.npz").write_text(CLEAN)
    causes = {"objects": "pickle", "hollow": "size that it declares", "text": "not an NPZ", "absent": "No such file"}
    for name, cause in causes.items():
        with pytest.raises(BadInput, match=cause):
            read_arrays(tmp_path / f"{name}.npz")


@pytest.mark.parametrize("header", ["", "t,a,b\n"])
@pytest.mark.parametrize("row", ["#DIV/0!,1,2", "#VALUE!,#REF!,#NAME?"])
@pytest.mark.parametrize("above", [0, 2])
def test_a_formulas_error_is_not_a_comment(tmp_path, header, row, above):
    (tmp_path / "t.csv").write_text(header + "0,1,2\n" * above + f"{row}\n" + "3,4,5\n" * 4)
    with pytest.raises(BadInput, match=f"line {bool(header) + above + 1}, column 1.*is not a number"):
        read_table(tmp_path / "t.csv")


@pytest.mark.parametrize("separator", [",", ", ", ";", "\t", " "])
@pytest.mark.parametrize("gap", ["NA", "null", "NULL", "None", "#N/A", "n/a", "<NA>", "-", "--"])
def test_missing_values_in_any_spelling_and_place(tmp_path, separator, gap):
    rows = [["t", "a", "b"], [gap, "-1", "2e-1"], ["1", gap, gap], *[["2", "-3", "4"]] * 4]
    (tmp_path / "t.csv").write_text("\n".join(map(separator.join, rows)))
    expected = [[np.nan, -1, 0.2], [1, np.nan, np.nan], *[[2, -3, 4]] * 4]
    np.testing.assert_array_equal(read_table(tmp_path / "t.csv").values, expected)


@pytest.mark.parametrize(("last", "cut_off"), [("9.0,12.5", True), ("9.0,1", True), ("9.0,2.500", False)])
def test_a_last_number_that_is_shorter_than_all_above_it_was_cut(read, last, cut_off):
    table = read("t,a\n" + "1.0,-12.500\n2.0,3.250\n" * 30 + last)
    assert (len(table.values), table.cut_off) == (61 - cut_off, cut_off)


def test_a_quote_may_span_lines_but_not_rows(read):
    rows = ["t,a,note", *(f"{row},1.5,fine" for row in range(9))]
    text = "\n".join(rows) + "\n"
    assert len(read(text.replace("4,1.5,fine", '4,1.5,"two\nlines"')).values) == 9
    with pytest.raises(BadInput, match="line 6 opens a quote"):
        read(text.replace("4,1.5,fine", '4,1.5,"never closed'))


@pytest.mark.parametrize(("units", "names"), [("ms,-,-", ["t [ms]", "a", "b"]), ("-,-,-", ["t", "a", "b"])])
def test_a_row_of_few_units_is_no_row_of_values(read, units, names):
    table = read(CLEAN.replace("b\n", f"b\n{units}\n") + "end of log\n")
    assert (table.names, table.values.tolist(), table.cut_off) == (names, VALUES, False)


def test_rows_of_numbers_in_another_form_are_no_header(read):
    with pytest.raises(BadInput, match=r"line 2, column 2 \(a\): '1.5-'"):
        read("t,a,b\n" + "0,1.5-,2.5-\n" * 3 + "1,2,3\n" * 9)


def test_a_comma_that_may_mark_thousands_is_refused(read):
    text = "t;a\n" + "".join(f"{row};2,0{row}\n" for row in range(10, 30))
    with pytest.raises(BadInput, match="could mark thousands or decimals"):
        read(text)
    assert read(text.replace("2,02", "0,02")).values[0, 1] == 2.01
