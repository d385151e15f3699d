"""What the commands cost when there is nothing to compute: the median wall seconds of several tries.

python benchmarks/overhead.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HEDGEROW = str(Path(sys.executable).with_name("hedgerow"))
SPEC = "hedgerow-credit/credit.yaml"


def seconds(*line, tries=5):
    def once():
        began = time.perf_counter()
        subprocess.run(line, check=True, capture_output=True)
        return time.perf_counter() - began

    return statistics.median(once() for _ in range(tries))


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["HEDGEROW_HOME"] = f"{folder}/home"
        print(f"demo, on a new Prefect database: {seconds(HEDGEROW, 'demo', tries=1):.1f} s")
        print(f"--help: {seconds(HEDGEROW, '--help'):.2f} s")
        print(f"check: {seconds(HEDGEROW, 'check', SPEC):.1f} s")
        print(f"unchanged rerun, with no server: {seconds(HEDGEROW, 'run', SPEC, tries=3):.1f} s")
        with subprocess.Popen([HEDGEROW, "ui", "--port", "0"], stdout=subprocess.PIPE) as server:
            try:
                server.stdout.readline()
                print(f"unchanged rerun, beside hedgerow ui: {seconds(HEDGEROW, 'run', SPEC):.1f} s")
            finally:
                server.terminate()
        floor = seconds(sys.executable, "-c", "from prefect import flow, task")
        print(f"importing Prefect alone: {floor:.1f} s")


if __name__ == "__main__":
    main()
