"""Which code a result came from."""

import hashlib
import os
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

_LIBRARIES = (
    "hedgerow", "duckdb", "lightgbm", "numba", "numpy", "pandas", "pandera", "prefect", "pyarrow",
    "python-calamine", "scikit-learn", "scipy", "sqlglot", "sqlalchemy", "pydantic", "pydantic-core",
    "pyyaml", "jinja2", "markupsafe", "fsspec", "threadpoolctl", "regex", "tzdata",
)  # fmt: skip
"""Every dependency that can shape a step's result."""
_CODE = (".py", ".j2", ".css")


@cache
def library_versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}


@cache
def code_digest() -> str:
    """Of the source itself, since an install from git changes without a new version number."""
    return digest_of_code(Path(__file__).parent.parent)


def digest_of_code(package: Path) -> str:
    # In a clone, flows/, tasks/ and schemas/ are links.
    paths = (Path(folder, name) for folder, _, names in os.walk(package, followlinks=True) for name in names)
    digest = hashlib.sha256()
    for path in sorted(path for path in paths if path.suffix in _CODE):
        digest.update(path.read_bytes())
    return digest.hexdigest()
