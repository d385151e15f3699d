"""Small files that stand for huge tables are refused, by a process that has little memory and time."""

import bz2
import gzip
import json
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

MIB = 2**20
CAPPED = """
import json, resource, sys
import pyarrow
from hedgerow.cli import main
pyarrow.set_cpu_count(2)
pyarrow.set_memory_pool(pyarrow.system_memory_pool())  # The others reserve far more than they use.
resource.setrlimit(resource.RLIMIT_DATA, (1500 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for spec in sys.argv[1:]:
    sys.argv = ["hedgerow", "check", spec]
    try:
        main()
    except SystemExit as stop:
        print(f"exit {stop.code}", file=sys.stderr)
"""


def swollen(folder):
    """By name, what each file's refusal says. Packed streams may be joined end to end."""
    block = b"1,a\n" * MIB
    packers = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}
    packers["zst"] = lambda data: pa.compress(data, "zstd", asbytes=True)
    for suffix, pack in packers.items():
        piece = pack(b"1" * 4 * MIB if suffix == "bz2" else block)
        (folder / f"t.csv.{suffix}").write_bytes(pack(b"x,y\n") + piece * 2_000)
        yield f"t.csv.{suffix}", "unpacks to more than 256 MiB"
    (folder / "t.parquet.gz").write_bytes(gzip.compress(block) * 2_000)
    yield "t.parquet.gz", "unpacks to more than 256 MiB"
    noise = np.random.default_rng(0).bytes(2 * MIB)
    (folder / "long.csv.gz").write_bytes(gzip.compress(noise) + gzip.compress(b"\n" * 4 * MIB) * 30)
    yield "long.csv.gz", "past 100,000,000 rows"

    with pyarrow.parquet.ParquetWriter(folder / "long.parquet", pa.schema({"y": pa.null()})) as file:
        file.write(pa.table({"y": pa.nulls(100_000_001)}))
    yield "long.parquet", "past 100,000,000 rows"
    repeated = pa.DictionaryArray.from_arrays(np.zeros(50_000, np.int32), ["a" * 500_000])
    pyarrow.parquet.write_table(
        pa.table({"y": repeated}), folder / "t.parquet", store_schema=False, write_statistics=False
    )
    yield "t.parquet", "unpacks to more than 256 MiB"

    for name, cells in {"stray.xlsx": ["A1", "XFD7000"], "far.xlsx": ["XFD1000000"]}.items():
        book = openpyxl.Workbook()
        for cell in cells:
            book.active[cell] = "y"
        book.save(folder / name)
        yield name, "more than 100,000,000 cells"
    with (
        zipfile.ZipFile(folder / "t.zip", "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("t.csv", "w") as file,
    ):
        for _ in range(70):
            file.write(block)
    yield "t.zip", "unpacks to more than 256 MiB"


@pytest.mark.slow
def test_each_is_refused_as_the_table_or_as_a_related_one(tmp_path):
    expected = dict(swollen(tmp_path))
    (tmp_path / "main.csv").write_text("y,z\n1,a\n2,b\n")
    specs = {name: {"source": name, "target": "y"} for name in expected}
    specs["related"] = {
        "source": "main.csv",
        "target": "z",
        "related": {"more": {"source": "t.csv.gz", "key": "y"}},
    }
    expected["related"] = expected["t.csv.gz"]
    for name, data in specs.items():
        (tmp_path / f"{name}.yaml").write_text(json.dumps({"data": data}))
    line = [sys.executable, "-c", CAPPED, *(tmp_path / f"{name}.yaml" for name in specs)]
    done = subprocess.run(line, capture_output=True, text=True)
    *refusals, rest = " ".join(done.stderr.split()).split("exit 2")
    assert (done.returncode, rest) == (0, "")
    for words, refusal in zip(expected.values(), refusals, strict=True):
        assert words in refusal
