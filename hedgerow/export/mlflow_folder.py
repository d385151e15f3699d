"""An MLflow model folder: model.json, the code that scores with it, and no pickle."""

import shutil
import tempfile
import warnings
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema

from hedgerow.model.file import write_model
from hedgerow.model.fitted import FittedModel
from hedgerow.model.outputs import columns_read
from hedgerow.schemas.contract import Contract
from hedgerow.text import quoted_list

SCORING_LIBRARIES = (
    "filelock", "fsspec", "lightgbm", "numba", "numpy", "pandas", "pandera", "pyarrow", "pydantic", "pyyaml",
    "regex", "scikit-learn", "scipy", "threadpoolctl", "tzdata",
)  # fmt: skip
"""What scoring a DataFrame imports. Prefect is not among them."""


def save_folder(model: FittedModel, contract: Contract, origin: str, path: Path) -> list[str]:
    columns = contract.raw_columns(columns_read(model))
    libraries = [
        "mlflow",
        *SCORING_LIBRARIES,
        *(["duckdb", "sqlglot"] if contract.made or contract.where or model.output.rules else []),
    ]
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        # MLflow asks for an example row, which would put a customer's data in the folder.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        stored, code = Path(scratch, "model.json"), Path(scratch, "hedgerow")
        write_model(stored, model, contract)
        # The code travels with the model, since no package index holds it. numba's cache holds pickles.
        unwanted = shutil.ignore_patterns("__pycache__", "examples")
        shutil.copytree(Path(__file__).parent.parent, code, ignore=unwanted, copy_function=shutil.copyfile)
        types = {name: contract.columns[name].type for name in columns}
        mlflow.pyfunc.save_model(
            str(path),
            loader_module="hedgerow.scoring.served",
            data_path=str(stored),
            code_paths=[str(code)],
            signature=_signature(model, contract, columns),
            pip_requirements=[f"{name}=={version(name)}" for name in libraries],
            metadata={"origin": origin, "column_types": types},
        )
    notes = [
        "Serve it with `mlflow models serve -m FOLDER --env-manager local`, where the packages in its "
        "requirements.txt are installed."
    ]
    if contract.related:
        notes.append(
            f"Outside the folder: the rows of {quoted_list(contract.related)}. Each request gives those of "
            'its own keys in the parameter "related", as JSON text with a list of rows for each table.'
        )
    return notes


def _signature(model: FittedModel, contract: Contract, columns: list[str]) -> ModelSignature:
    """The contract types the inputs. MLflow would refuse 42 for a double, and read "no" as true.

    It also drops a column that is not listed letter for letter. So each name is listed in every usual case,
    as optional, and the model itself says which columns are missing.
    """
    classes, names = model.problem.classes, [*columns, *([contract.id] if contract.id else [])]
    cases = (str, contract.header, str.lower, str.upper, str.capitalize, str.title)
    spellings = dict.fromkeys(case(name) for case in cases for name in names)
    inputs = [ColSpec(AnyType(), name, required=False) for name in spellings]
    outputs = {"prediction": "string" if classes else "double"}
    outputs |= {f"probability_{label}": "double" for label in classes}
    outputs |= {"points": "long"} if model.output.points else {}
    outputs |= {"rule": "string"} if model.output.rules else {}
    outputs |= {"undecided": "boolean", "problem": "string", "caution": "string"}
    params = [ParamSpec("reasons", "long", 0), ParamSpec("adverse", "boolean", False)]
    params += [ParamSpec("interval", "double", 0.0)] if model.output.ranges else []
    params += [ParamSpec("related", "string", "")] if contract.related else []
    return ModelSignature(
        Schema(inputs),
        Schema([ColSpec(kind, name, required=False) for name, kind in outputs.items()]),
        ParamSchema(params),
    )
