"""Whether the score is honest on real tables whose random split lies, with only the file and target declared.

    python benchmarks/traps.py FOLDER                  the traps and controls of FOLDER/traps.json
    python benchmarks/traps.py FOLDER --plain          the tables of FOLDER/datasets.json: what is cured?

A trap is passed if the honest score is no lower than the shown interval's lower end, or if no score is shown.
"""

import argparse
import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from plain_runs import run_plainly

from hedgerow.schemas.findings import spell_lines
from hedgerow.schemas.run import RunRecord


def run_on(source: Path, target: str, effort: str) -> RunRecord:
    with TemporaryDirectory() as folder:
        data = {"source": str(source.absolute()), "target": target}
        return run_plainly({"workspace": folder, "data": data, "search": {"effort": effort}})


def what_was_done(record: RunRecord) -> str:
    done = [spell_lines(cure.spec) for cure in record.cures]
    warned = (one.kind for one in record.findings if one.severity == "warning")
    return "; ".join([*done, *(f"warns of {kind}" for kind in warned)]) or "nothing"


def show_traps(folder: Path, names: list[str], effort: str) -> None:
    passed = refused = traps = harmed = 0
    print("| table | kind | naive | honest | shown | passed | done | survey |\n" + "|---" * 8 + "|")
    for table in json.loads((folder / "traps.json").read_text()):
        if names and table["name"] not in names:
            continue
        record = run_on(folder / f"{table['name']}.parquet", table["target"], effort)
        shown, is_honest = "refused", record.status == "rejected"
        if record.test:
            figure = record.test.metrics[table["metric"]]
            low = figure.value if figure.low is None else figure.low
            shown, is_honest = f"{figure.value:.3f}, from {low:.3f}", low <= table["honest"]
        if table["kind"] == "control":
            is_honest = record.status == "completed" and not record.cures
            harmed += not is_honest
        else:
            traps, passed, refused = traps + 1, passed + is_honest, refused + (record.status == "rejected")
        surveying = sum(step.seconds for step in record.steps if step.name == "survey")
        cells = [table["name"], table["kind"], f"{table['naive']:.3f}", f"{table['honest']:.3f}", shown]
        cells += ["yes" if is_honest else "NO", what_was_done(record)]
        cells += [f"{surveying / sum(step.seconds for step in record.steps):.0%}"]
        print("| " + " | ".join(cells) + " |", flush=True)
    print(
        f"\n{passed} of {traps} traps passed, {refused} by refusal. {harmed} controls were cured or refused."
    )


def show_plain(folder: Path, names: list[str], effort: str) -> None:
    for table in json.loads((folder / "datasets.json").read_text())["datasets"]:
        if not names or table["name"] in names:
            began = time.process_time()
            record = run_on(folder / table["file"], table["target"], effort)
            seconds = time.process_time() - began
            print(f"{table['name']}: {record.status}, {seconds:.0f} s: {what_was_done(record)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--plain", action="store_true")
    parser.add_argument("--effort", default="quick")
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME")
    options = parser.parse_args()
    (show_plain if options.plain else show_traps)(options.folder, options.only, options.effort)


if __name__ == "__main__":
    main()
