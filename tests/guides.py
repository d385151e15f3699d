"""Does what a page of the guide says, in the current folder."""

import re
import shlex
import shutil
from pathlib import Path

from pipelines import command_here

ROOT = Path(__file__).parent.parent


def follow(page):
    for table in ROOT.glob("data/examples/*/*.csv*"):
        shutil.copy(table, ".")
    blocks, names = re.findall(r"```(sh|yaml|python)\n(.*?)```", page.read_text(), re.S), {}
    assert blocks
    for language, block in blocks:
        if language == "python":
            exec(block, names)
        elif language == "yaml" and (named := re.match(r"# (\S+\.yaml)\n", block)):
            Path(named[1]).write_text(block)
        for line in block.splitlines() if language == "sh" else ():
            program, *arguments = shlex.split(line, comments=True)
            expected = re.search(r"# exits (\d)", line)
            result = command_here(*arguments)
            assert (program, result.returncode) == ("hedgerow", int(expected[1]) if expected else 0), result
