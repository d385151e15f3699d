"""What the commands cost on the 1,000 rows of the demo: the median wall seconds of three tries.

    python benchmarks/overhead.py [--beside PATH]

PATH is the `hedgerow` command of another installation, such as the last release, which is timed in turn.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SPEC = "hedgerow-credit/credit.yaml"
WORK = {
    "a whole run": ["run", SPEC],
    "an unchanged rerun": ["run", SPEC],
    "check": ["check", SPEC],
    "--help": ["--help"],
}


def seconds(command: str, folder: Path, *arguments: str) -> float:
    began = time.perf_counter()
    environment = os.environ | {"HEDGEROW_HOME": str(folder / "home")}
    subprocess.run([command, *arguments], check=True, capture_output=True, cwd=folder, env=environment)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", type=os.path.abspath)
    commands = [str(Path(sys.executable).with_name("hedgerow")), *filter(None, [parser.parse_args().beside])]
    times = {(work, command): [] for work in WORK for command in commands}
    with tempfile.TemporaryDirectory() as scratch:
        folders = {command: Path(tempfile.mkdtemp(dir=scratch)) for command in commands}
        for command, folder in folders.items():
            seconds(command, folder, "demo")  # It compiles the learners, and makes any database.
        for command, folder in 3 * list(folders.items()):
            shutil.rmtree((folder / SPEC).with_suffix(".hedgerow"))
            for work, arguments in WORK.items():
                times[work, command].append(seconds(command, folder, *arguments))
    for work in WORK:
        ours, *theirs = (statistics.median(times[work, command]) for command in commands)
        print(
            f"{work}: {ours:.2f} s", *(f"{ours / other:.2f} of {other:.2f} s" for other in theirs), sep=", "
        )


if __name__ == "__main__":
    main()
