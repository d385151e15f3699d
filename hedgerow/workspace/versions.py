"""Which code a result came from."""

import hashlib
import platform
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

_LIBRARIES = (
    "hedgerow", "lightgbm", "matplotlib", "numba", "numpy", "pandas", "pandera", "prefect", "pyarrow",
    "python-calamine", "scikit-learn", "scipy",
)  # fmt: skip
_PACKAGES = (
    "audit", "evaluation", "holdout", "learners", "model", "report", "review", "schemas", "search", "tables",
    "tasks",
)  # fmt: skip


@cache
def library_versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}


@cache
def code_digest() -> str:
    """Of the source itself, since an install from git changes without a new version number."""
    digest = hashlib.sha256()
    for package in _PACKAGES:
        for path in sorted(Path(import_module(f"hedgerow.{package}").__path__[0]).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()
