"""What follows a scheduled run, however it ended: scoring new files with the champion, and pruning."""

from hedgerow.schemas.job import Job
from hedgerow.workspace.run import Run


def keep_up(job: Job, run: Run) -> None:
    pass
