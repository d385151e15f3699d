"""History and words against their hand-written references, by whole runs of specs that choose nothing.

python benchmarks/features.py FOLDER [cdnow flights fine_foods tate_text movies] [--effort quick] [--no-test]

FOLDER holds cdnow_customers, cdnow_purchases, flights, departures, fine_foods, tate_text and movies, each as
.csv.gz. tate_text is from R's modeldata. movies has one row for each dated film in movielens, of R's dslabs.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from plain_runs import run_plainly
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error

REFERENCES = {"cdnow": 0.836, "flights": 0.702, "fine_foods": 0.868}
SHORT_TEXTS = {"tate_text": ["artist", "title", "medium"], "movies": ["title", "genres"]}
"""The columns from which each table's year is predicted."""


def in_parts(rows: pd.DataFrame) -> pd.DataFrame:
    place = np.argsort(np.random.default_rng(0).permutation(len(rows))) / len(rows)
    return rows.assign(part=np.select([place < 0.6, place < 0.8], ["train", "validation"], "test"))


def ridge_rmse(path: Path, texts: list[str]) -> float:
    """TF-IDF and ridge regression, tuned on the validation rows and fitted again with them."""
    rows = pd.read_csv(path, keep_default_na=False)

    def error(longest: int, penalty: float, fitted: list[str], scored: str) -> float:
        known, new = rows[rows["part"].isin(fitted)], rows[rows["part"] == scored]
        words = make_column_transformer(*((TfidfVectorizer(ngram_range=(1, longest)), one) for one in texts))
        ridge = Ridge(penalty).fit(words.fit_transform(known), known["year"])
        return float(root_mean_squared_error(new["year"], ridge.predict(words.transform(new))))

    settings = [(longest, penalty) for longest in (1, 2) for penalty in (0.1, 0.3, 1, 3, 10)]
    best = min(settings, key=lambda one: error(*one, ["train"], "validation"))
    return error(*best, ["train", "validation"], "test")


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
    if texts := SHORT_TEXTS.get(name):
        in_parts(pd.read_csv(source(name))[[*texts, "year"]]).to_csv(folder / f"{name}.csv", index=False)
        columns = {text: {"use": "words"} for text in texts}
        return {
            "data": {"source": f"{name}.csv", "target": "year", "columns": columns},
            "split": {"column": "part"},
            "audit": {"accept": {"near_copies": "The reference is given the same parts."}},
        }
    in_parts(pd.read_csv(source("fine_foods"), dtype=str)).to_csv(folder / "reviews.csv", index=False)
    return {
        "data": {"source": "reviews.csv", "target": "score", "columns": {"review": {"use": "words"}}},
        "split": {"column": "part"},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("names", nargs="*", default=[*REFERENCES, *SHORT_TEXTS])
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
            record = run_plainly(folder / f"{name}.yaml", no_test=asked.no_test)
            seconds, texts = time.process_time() - began, SHORT_TEXTS.get(name)
            metric = "rmse" if texts else "roc_auc"
            scores = {"validation": record.validation, "test": record.test}
            said = [f"{part} {one.metrics[metric].value:.4f}" for part, one in scores.items() if one]
            if not asked.no_test:
                reference = ridge_rmse(folder / f"{name}.csv", texts) if texts else REFERENCES[name]
                said.append(f"reference {reference:.4f}")
            print(
                f"{name}: {metric} {', '.join(said)}; {record.status}; {seconds:.0f} CPU seconds",
                flush=True,
            )


if __name__ == "__main__":
    main()
