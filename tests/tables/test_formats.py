import gzip
import io
import os
import sys
import threading
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from bnnbench.tables import delimited, sources
from bnnbench.tables.columns import Column
from bnnbench.tables.reading import read_blocks, read_table

TABLE = pd.DataFrame({"town": ["Z\u00fcrich", "Bern"], "area": [1.5, 2.25]})
CSV = TABLE.to_csv(index=False).encode()


def assert_is_the_table(path):
    assert read_table(path).values.astype({"area": float}).to_dict("list") == TABLE.to_dict("list")


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize("name", ["t.csv.gz", "t.CSV.GZ", "t.csv.bz2", "t.csv.xz", "t.zip", "t.dta", "t.dta.gz"])
def test_compressed_and_stata_files(name, tmp_path):
    path = tmp_path / name
    TABLE.to_stata(path, write_index=False, version=118) if ".dta" in name else TABLE.to_csv(path, index=False)
    assert_is_the_table(path)


def test_the_one_table_in_a_zip_is_found(tmp_path):
    files = {"data/t.parquet": TABLE.to_parquet(), "__MACOSX/data/._t.parquet": "x", "README.txt": "x", "LICENSE": "x"}
    (path := tmp_path / "t.zip").write_bytes(zipped(files))
    assert_is_the_table(path)


def test_standard_input_and_pipes(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CSV)))
    assert_is_the_table("-")
    os.mkfifo(pipe := tmp_path / "t.csv.gz")
    threading.Thread(target=pipe.write_bytes, args=[gzip.compress(CSV)], daemon=True).start()
    assert_is_the_table(pipe)


def test_a_label_among_statas_numbers_does_not_make_them_a_category(tmp_path):
    labels = {"age": {99: "refused"}, "sex": {1: "male", 2: "female"}}
    pd.DataFrame({"age": [30, 99], "sex": [1, 2]}).to_stata(tmp_path / "t.dta", write_index=False, value_labels=labels)
    table = read_table(tmp_path / "t.dta").values
    assert (table.to_dict("list"), table["age"].dtype) == ({"age": [30, "refused"], "sex": ["male", "female"]}, object)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.jsonl", CSV, "it is JSON.*Convert it"),
        ("t.sav.gz", CSV, "it is an SPSS file.*Save the table as CSV"),
        ("t.tar.gz", CSV, "it is an archive.*Unpack it"),
        ("t.zip", zipped({"a.csv": CSV, "b.csv": CSV}), r"2 files \('a.csv', 'b.csv'\)"),
        ("t.zip", CSV, "not what its name says"),
        ("t.csv.gz", gzip.compress(CSV)[:-12], "cut short"),
        *[(f"t.{suffix}", CSV, f"Cannot read .*t.{suffix}") for suffix in ("bz2", "xz", "dta", "parquet", "xlsx")],
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_read_is_named(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_table(tmp_path / name)


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.zip", "t.parquet", "t.xlsx"])
def test_the_limit_is_on_the_unpacked_size_of_what_is_read_whole(name, monkeypatch, tmp_path):
    monkeypatch.setattr(sources, "LARGEST_FILE", 50_000)
    table, path = pd.DataFrame({"a": [f"{'x' * 500}{row}" for row in range(200)], "b": 1}), tmp_path / name
    {".parquet": table.to_parquet, ".xlsx": table.to_excel}.get(path.suffix, table.to_csv)(path, index=False)
    with pytest.raises(ValueError, match="limit of 2 GB, counted unpacked"):
        read_table(path)
    if path.suffix != ".xlsx":
        assert len(in_blocks(path, 100)) == 200


def in_blocks(path, block_cells, **options):
    with read_blocks(path, block_cells=block_cells, **options) as blocks:
        assert len(list(blocks)) > 1
        return pd.concat([block.values for block in blocks])


ROWS = "".join(f"t{row};1.{row:03};{row}\n" for row in range(260))
TOLD_LATE = {
    "decimal commas": f"town;area;price\n{ROWS}last;2.000;0,5\n".encode(),
    "encoding": f"town;area;price\n{ROWS}Gen\u00e8ve;2;5\n".encode("cp1252"),
    "characters across chunks": f"town;area;price\n{ROWS}".replace("t", "\u20ac").replace("\n", "\r").encode(),
    "utf-16": f"town;area;price\n{ROWS}".encode("utf-16"),
    "an unnamed column": f";town;area;price\n{ROWS.replace('t', ';t')}x;last;2;5\n".encode(),
    "titles and notes": f"A title\n\n\n\n\ntown;area;price\n;m2;$\n{ROWS}Total;3;4\n\n\n\nSource: a survey\n".encode(),
    "pasted together": (f"town;area;price\n{ROWS}" * 2).encode(),
    "quoted lines": f'town;area;price\n{ROWS}"a\n\n\n\nb";2;5\n'.encode(),
    "from r": f"area price\n{ROWS}".replace(";", " ").encode(),
}


@pytest.mark.parametrize("form", TOLD_LATE)
@pytest.mark.parametrize("block_cells", [21, 400])
def test_blocks_add_up_to_the_whole(form, block_cells, monkeypatch, tmp_path):
    (path := tmp_path / "t.csv").write_bytes(TOLD_LATE[form])
    whole = read_table(path).values
    assert whole["area"][1] == ("1001" if form == "decimal commas" else "1.001")
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 101)
    pd.testing.assert_frame_equal(in_blocks(path, block_cells), whole)


@pytest.mark.parametrize(("last", "message"), [("1,2,3", "line 301 has more"), ("1", "line 301 has 1 cells")])
def test_a_bad_line_that_starts_a_block_is_named(last, message, tmp_path):
    text = "a,b\n" + "1,2\n" * 299 + last
    (path := tmp_path / "t.csv").write_text(text if "," in last else text.replace(",", " "))
    with pytest.raises(ValueError, match=message):
        in_blocks(path, 200)


@pytest.mark.parametrize("index", [pd.RangeIndex(5, 17, 2, name="key"), pd.Index(list("abcdef"), name="key")])
def test_parquet_blocks_add_up_to_the_whole(index, tmp_path):
    table = pa.Table.from_pandas(pd.DataFrame({"kind": pd.Categorical(list("xxxyyz"))}, index))
    parquet.write_table(table.append_column("n", [[2**60 + 1, 2, 3, 4, 5, None]]), path := tmp_path / "t.parquet", 4)
    expected = {"key": list(index), "kind": list("xxxyyz"), "n": [2**60 + 1, 2, 3, 4, 5, None]}
    assert in_blocks(path, 6).to_dict("list") == read_table(path).values.to_dict("list") == expected


def test_blocks_take_memory_for_a_few_blocks_only(monkeypatch, tmp_path):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 2**16)
    (path := tmp_path / "t.csv").write_text("a,b\n" + "".join(f"{row},{'x' * 990}{row}\n" for row in range(30_000)))
    import bs4  # noqa: F401 (so that importing it is not counted)

    tracemalloc.start()
    before, most = pa.total_allocated_bytes(), 0
    with read_blocks(path, block_cells=40_000) as blocks:
        for _ in blocks:
            most = max(most, pa.total_allocated_bytes() - before)
    most += tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert most < path.stat().st_size / 3


def for_model(tmp_path, text, *known):
    (path := tmp_path / "t.csv").write_text(text)
    with read_blocks(path, known=known) as (table,):
        return table.values.to_dict("list")


def test_a_models_values_are_not_taken_for_notes_or_units(tmp_path):
    known = Column("grade", "category", levels=["Average", "Very good"]), Column("size", "number")
    for grade in ("Average", "Very good"):
        assert for_model(tmp_path, f"grade,size\nPoor,1\n{grade},\n", *known)["grade"] == ["Poor", grade]
    assert for_model(tmp_path, "grade,size\nAverage,\n,1\n", *known)["grade"] == ["Average", ""]
    assert for_model(tmp_path, "grade,size\n,kg\nPoor,\n", *known)["grade"] == ["Poor"]


@pytest.mark.parametrize(
    ("training", "text", "value"),
    [
        ("a;b\n1.200;0,5\n", "a;b\n1.200;3\n", 1200),
        ("a;b\n1.200;0,5\n", "a;b\n1,200;3\n", 1.2),
        ("a;b\n1.200;0,5\n", "a,b\n1.200,3\n", 1.2),
        ("a;b\n1.200;0,5\n", "a;b\n1.200;0.5\n", 1.2),
        ("a\tb\n1,200\t0.5\n", "a\tb\n1,200\t3\n", 1200),
    ],
)
def test_a_file_like_the_training_file_has_its_decimal_mark_unless_it_shows_another(training, text, value, tmp_path):
    (path := tmp_path / "training.csv").write_text(training)
    column = Column("a", "number", decimal_marks=read_table(path).decimal_marks)
    np.testing.assert_array_equal(column.read(pd.Series(for_model(tmp_path, text, column)["a"])), [value])
