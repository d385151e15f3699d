"""The exports that are files for a serving system. Each needs an extra, which is imported only here."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hedgerow.errors import HedgerowError
from hedgerow.export.exporter import Exporter, ExportRequest


def _save_onnx(asked: ExportRequest, path: Path) -> list[str]:
    with _extra("onnx"):
        from hedgerow.export.onnx_graph.whole import to_onnx

    graph, notes = to_onnx(asked.model, asked.contract, asked.origin)
    path.write_bytes(graph.SerializeToString())
    usage = (
        'Give it a vector for each column: numbers as doubles with NaN for missing, the rest as text with "".'
    )
    return [usage, *notes]


def _save_mlflow(asked: ExportRequest, path: Path) -> list[str]:
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    with _extra("mlflow"):
        from hedgerow.export.mlflow_folder import save_folder

    return save_folder(asked, path)


@contextmanager
def _extra(name: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise HedgerowError(
            f'--format {name} needs "{error.name}", which is not installed. '
            f'In hedgerow\'s folder, run `pip install ".[{name}]"`.'
        ) from None


ONNX = Exporter(save=_save_onnx, takes_any_family=True)
MLFLOW = Exporter(save=_save_mlflow, is_folder=True, takes_any_family=True, takes_words=True)
