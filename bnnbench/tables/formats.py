"""File formats, by the ending of a file's name. The command line imports this early, so it needs no library."""

TEXT = (".csv", ".tsv", ".tab", ".txt")  # a name with no known ending is read as text too
PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
STATA = (".dta",)
PACKED = (".gz", ".bz2", ".xz", ".zip")
READ = (*TEXT, *PARQUET, *WORKBOOKS, *STATA)

EXPORT = "Save the table as CSV, Parquet or .xlsx."
_UNPACK = "Unpack it, and give the table inside or pipe that to -."
_NOT_READ = {
    "JSON": (".json .jsonl .ndjson", "Convert it, as with pandas.read_json(...).to_csv(...)."),
    "an Arrow file": (".feather .arrow .ipc", "Convert it, as with pandas.read_feather(...).to_parquet(...)."),
    "an SPSS file": (".sav .zsav .por", EXPORT),
    "a SAS file": (".sas7bdat .xpt", EXPORT),
    "an R file": (".rds .rda .rdata", "Save the table from R with write.csv."),
    "a MATLAB file": (".mat", EXPORT),
    "a NumPy file": (".npy .npz", "Save it with numpy.savetxt, and pass --no-header."),
    "a pickle": (".pkl .pickle .joblib", f"Opening one can run code. {EXPORT}"),
    "an HDF5 or NetCDF file": (".h5 .hdf .hdf5 .nc", EXPORT),
    "an ORC or Avro file": (".orc .avro", EXPORT),
    "a Weka file": (".arff", EXPORT),
    "a database": (".db .sqlite .sqlite3 .duckdb .mdb .accdb .dbf", EXPORT),
    "a Numbers file": (".numbers", EXPORT),
    "XML": (".xml", EXPORT),
    "a web page": (".html .htm", EXPORT),
    "a document": (".pdf .doc .docx", EXPORT),
    "an archive": (".tar .tgz .7z .rar .zst .lz4", _UNPACK),
    "a saved model": (".bnn", "Give a table here."),
}
# For each ending, what the file is and what to do about it.
NOT_READ = {ending: (what, advice) for what, (endings, advice) in _NOT_READ.items() for ending in endings.split()}
