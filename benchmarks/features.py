"""History and words against their hand-written references, by whole runs of specs that choose nothing.

python benchmarks/features.py FOLDER [cdnow flights fine_foods] [--effort quick] [--no-test]

FOLDER holds cdnow_customers, cdnow_purchases, flights, departures and fine_foods, each as .csv.gz.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

import hedgerow

REFERENCES = {"cdnow": 0.836, "flights": 0.702, "fine_foods": 0.868}


def spec_of(name: str, tables: Path, folder: Path) -> dict[str, Any]:
    def source(table: str) -> str:
        return str(tables / f"{table}.csv.gz")

    if name == "cdnow":
        related = {"purchases": {"source": source("cdnow_purchases"), "key": "customer", "time": "date"}}
        return {
            "data": {"source": source("cdnow_customers"), "target": "buys", "related": related},
            "split": {"time": "as_of", "validation_from": "1998-01-01", "test_from": "1998-04-01"},
        }
    if name == "flights":
        related = {
            key: {"source": source("departures"), "key": key, "time": "left"} for key in ("origin", "carrier")
        }
        return {
            "data": {"source": source("flights"), "target": "late", "id": "flight", "related": related},
            "split": {"time": "as_of"},
        }
    reviews = pd.read_csv(source("fine_foods"), dtype=str)
    place = np.argsort(np.random.default_rng(0).permutation(len(reviews))) / len(reviews)
    parts = np.select([place < 0.6, place < 0.8], ["train", "validation"], "test")
    reviews.assign(part=parts).to_csv(folder / "reviews.csv", index=False)
    return {
        "data": {"source": "reviews.csv", "target": "score", "columns": {"review": {"use": "words"}}},
        "split": {"column": "part"},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("names", nargs="*", default=list(REFERENCES))
    parser.add_argument("--effort", default="standard")
    parser.add_argument("--no-test", action="store_true", help="Give the validation score alone.")
    parser.add_argument("--keep", type=Path, help="A folder for the specs and workspaces.")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = asked.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        for name in asked.names:
            spec = spec_of(name, asked.tables.resolve(), folder) | {"search": {"effort": asked.effort}}
            (folder / f"{name}.yaml").write_text(yaml.safe_dump(spec))
            began = time.process_time()
            record = hedgerow.run(folder / f"{name}.yaml", no_test=asked.no_test)
            scores = {"validation": record.validation, "test": record.test}
            said = (f"{part} {one.metrics['roc_auc'].value:.4f}" for part, one in scores.items() if one)
            print(
                f"{name}: ROC AUC {', '.join(said)}; reference {REFERENCES[name]}; {record.status}; "
                f"{time.process_time() - began:.0f} CPU seconds",
                flush=True,
            )


if __name__ == "__main__":
    main()
