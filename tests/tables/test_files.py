import numpy as np
import openpyxl
import pandas as pd
import pytest

from bnnbench.tables.cells import as_numbers
from bnnbench.tables.reading import read_table
from bnnbench.tables.writing import write_table

PLAIN = "town,area,price\nZ\u00fcrich,1.5,1200\nBern,2.25,900\nGen\u00e8ve,3,15000\n"
SAME_TABLE = {
    "plain": PLAIN.encode(),
    "windows": PLAIN.replace("\n", "\r\n").encode("cp1252"),
    "byte order mark": PLAIN.encode("utf-8-sig"),
    "utf-16 tabs": PLAIN.replace(",", "\t").encode("utf-16"),
    "spaces": PLAIN.replace(",", "   ").encode(),
    "padded": PLAIN.replace(",", ", ").encode(),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ",").replace("1200", "1.200").encode(),
    "thousands": PLAIN.replace("15000", '"15,000"').encode(),
    "title and totals": f"House prices, spring\n\n{PLAIN}Total,6.75,17100\n\nSource: a survey\n".encode(),
    "empty rows and columns": PLAIN.replace("\n", ",,\n,,,,\n").encode(),
    "pasted together": PLAIN.replace("Bern", "town,area,price\nBern").encode(),
    "units": PLAIN.replace("price\n", "price\n,m2,$\n").encode(),
    "units over text too": PLAIN.replace("price\n", "price\nname,10^3 m2,\n").encode(),
    "units and decimal commas": PLAIN.replace("price\n", "price\n,m2,\n").replace(",", ";").replace(".", ",").encode(),
    "pasted with units": PLAIN.replace("Bern", "town,area,price\nBern").replace("price\n", "price\n,m2,$\n").encode(),
    "utf-16 big-endian": f"\ufeff{PLAIN}".encode("utf-16-be"),
    "old mac": PLAIN.replace("\n", "\r").encode(),
    "excel's hint": f"sep=,\n{PLAIN}".encode(),
}


def read(tmp_path, content, **options):
    (path := tmp_path / "table.csv").write_bytes(content)
    return read_table(path, **options).values


@pytest.mark.parametrize("form", SAME_TABLE)
def test_a_file_reads_alike_however_it_was_saved(form, tmp_path):
    table = read(tmp_path, SAME_TABLE[form], wanted=["price"])
    assert list(table.columns) == ["town", "area", "price"]
    assert list(table["town"]) == ["Z\u00fcrich", "Bern", "Gen\u00e8ve"]
    np.testing.assert_array_equal(
        [as_numbers(table[name])[0] for name in ("area", "price")], [[1.5, 2.25, 3], [1200, 900, 15000]]
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"a,b\n", "no rows"),
        (b"a;b\n1,234;x\n2,345;y\n", "decimals or thousands"),
        (b"5.1,3.5,1.4\n4.9,3.0,1.4\n", "--no-header"),
        (b"0,0,x,y,z\n1,0,u,v,w\n", "--no-header"),
        (b"red,small,5\nblue,small,6\nred,big,7\n", "--no-header"),
        (b"a,b\n" + b"1,2\n" * 300 + b"3,4,5\n", "line 302 has more cells"),
        (b"a,b\n" + b"1,2\n" * 300 + b"3,4,5,6\n", "line 302 has more cells"),
        (b"a,b\n\x81\x8d,2\n", "not text in UTF-8, UTF-16 or Windows-1252"),
        (b'[\n {"a": 1}]', "it is JSON"),
        (b"a,b\n1,2\n3,4,5\n6,7\n8,9\n", "row 2 has more cells"),
        (b"a b c\n1 2 3\n4 5\n6 7 8\n", "line 3 has 2 cells"),
        (b'a,b\n1,"2\n3,4\n', "quotes"),
        (b"PK\x03\x04\x00\x00\x00", "not text"),
    ],
)
def test_what_cannot_be_read_safely_gets_a_message(content, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize("cell", ["\u20ac250000", "\u00e9", "\u0160koda \u2013 \u00bd \u00a9\u00ae\u2122\u2026"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-8-sig", "utf-16"])
def test_short_files_are_decoded_rightly(cell, encoding, tmp_path):
    assert read(tmp_path, f"a,b\n{cell},3\n".encode(encoding)).to_dict("list") == {"a": [cell], "b": ["3"]}


def test_other_layouts(tmp_path):
    assert list(read(tmp_path, b"size,2022,2021,2020\n1,2,3,4\n")) == ["size", "2022", "2021", "2020"]
    assert list(read(tmp_path, b"smoker,y\nsmoker,1\nnever,2\n")["smoker"]) == ["smoker", "never"]
    assert read(tmp_path, b'18.0   8  ?\t"ford torino"\n15.0   6  1\t"amc rebel"\n', header=False).iloc[
        0
    ].to_dict() == {"1": "18.0", "2": "8", "3": "?", "4": "ford torino"}
    assert list(read(tmp_path, b'"a" "b"\n"1" 5 6\n"2" 7 8\n')) == ["rownames", "a", "b"]
    assert read(tmp_path, b"wind speed\n1.5\n2\n").to_dict("list") == {"wind speed": ["1.5", "2"]}
    assert list(read(tmp_path, b",a\n0,5\n1,6\n")) == ["Unnamed: 0", "a"]


def test_the_sheet_with_the_table_is_found(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame({"notes": ["see the next sheet"]}).to_excel(book, sheet_name="About", index=False)
        pd.DataFrame({"id": ["007"], "y": [2.0]}).to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    assert read_table(path, wanted=["y"]).cells.to_dict("list") == {"id": ["007"], "y": ["2"]}
    assert list(read_table(path, sheet="1").cells) == ["notes"]
    with pytest.raises(ValueError, match="several sheets.*--sheet"):
        read_table(path)


@pytest.mark.parametrize(("cell", "value"), [("1.405", "1405"), (1.405, "1.405")])
def test_only_a_sheets_text_follows_its_decimal_commas(cell, value, tmp_path):
    pd.DataFrame({"a": ["0,5"], "b": [cell]}).to_excel(path := tmp_path / "book.xlsx", index=False)
    assert read_table(path).values.to_dict("list") == {"a": ["0.5"], "b": [value]}


def test_text_stays_text(tmp_path):
    table = pd.DataFrame({"=1+1": ["=2+2", "-3", "@home", "007"], "n": [-1.5, 2, 3, 4]})
    for suffix in ("csv", "xlsx", "parquet"):
        write_table(table, tmp_path / f"out.{suffix}")
    assert (tmp_path / "out.csv").read_text().split() == [
        "'=1+1,n",
        "'=2+2,-1.5",
        "-3,2.0",
        "'@home,3.0",
        "007,4.0",
    ]
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in ["=1+1", *table["=1+1"]]]
    pd.testing.assert_frame_equal(read_table(tmp_path / "out.parquet").cells, table)
