"""This user's own folder, which holds Prefect's database and the copies of workspaces in buckets."""

import os
from pathlib import Path

from hedgerow.errors import HedgerowError, InputError

SET_HOME = "Set HEDGEROW_HOME to a folder that you can write to."
_SCHEME = "s3://"


def home_path() -> Path:
    try:
        return Path(os.environ.get("HEDGEROW_HOME") or "~/.hedgerow").expanduser().absolute()
    except RuntimeError:
        raise HedgerowError(f"This user has no home folder. {SET_HOME}") from None


def local_copy(url: str) -> Path:
    """The folder that stands for a workspace in a bucket, on this machine."""
    bucket, *parts = url.removeprefix(_SCHEME).strip("/").split("/")
    if not url.startswith(_SCHEME) or not parts or {"", ".", ".."} & {bucket, *parts} or set("?@") & set(url):
        raise InputError("workspace must be a folder, or have the form s3://bucket/path.")
    return home_path().joinpath("s3", bucket, *parts)


def url_of(root: Path) -> str | None:
    """The bucket that such a folder stands for."""
    if "s3" not in root.parts or not root.is_relative_to(copies := home_path() / "s3"):
        return None
    return _SCHEME + root.relative_to(copies).as_posix()
