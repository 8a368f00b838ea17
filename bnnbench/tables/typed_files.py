"""Parquet and Stata files, whose columns have names and types already."""

from collections.abc import Iterator
from typing import IO, Any

import pandas as pd
import pyarrow as pa

from bnnbench.tables.sources import check_size


def parquet_blocks(file: IO[bytes], block_cells: int | None) -> Iterator[pd.DataFrame]:
    """In one block, or in blocks of about so many cells. A named index becomes a column."""
    from pyarrow.parquet import ParquetFile

    parquet = ParquetFile(file, buffer_size=2**20, pre_buffer=False)
    parts: Any
    if block_cells is None:
        check_size(sum(parquet.metadata.row_group(group).total_byte_size for group in range(parquet.num_row_groups)))
        parts = [parquet.read()]
    else:
        parts = parquet.iter_batches(max(1, block_cells // max(1, parquet.metadata.num_columns)))
    if not parquet.metadata.num_rows:
        raise ValueError("it has no rows of data.")
    start, counter = 0, _range_index(parquet.schema_arrow, parquet.metadata.num_rows)
    for part in parts:
        # Whole numbers stay whole beside a blank, or only some blocks would turn them into floats.
        frame, rows = part.to_pandas(integer_object_nulls=True), slice(start, start := start + len(part))
        if counter is not None:
            frame.index = counter[rows]
        frame.columns = list(map(str, frame.columns.tolist()))
        is_news = any(name is not None and name not in frame for name in frame.index.names)
        yield frame.reset_index(drop=not is_news).rename(columns=str).set_axis(pd.RangeIndex(rows.start, rows.stop))


def _range_index(schema: pa.Schema, n_rows: int) -> pd.RangeIndex | None:
    """pandas stores an evenly spaced index as a note, which Arrow applies only to the whole table."""
    for note in (schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(note, dict):
            index = pd.RangeIndex(note["start"], note["stop"], note["step"], name=note["name"])
            return index if len(index) == n_rows else None
    return None


def read_stata(file: IO[bytes]) -> pd.DataFrame:
    frame = pd.read_stata(file)
    if frame.empty:
        raise ValueError("it has no rows of data.")
    # Ages with 99 labelled "refused" are numbers with a stray word, not a category.
    labelled = frame.select_dtypes("category")
    return frame.astype(
        {name: object for name, cells in labelled.items() if "mixed" in cells.cat.categories.inferred_type}
    )
