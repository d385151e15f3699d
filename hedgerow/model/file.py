"""model.json: a fitted model, with the contract by which its input is read."""

import json
from pathlib import Path
from typing import Any

from hedgerow.errors import InputError
from hedgerow.model.fitted import FittedModel, json_digest
from hedgerow.schemas.contract import Contract

FORMAT = 3
"""Each format only adds to the one before, so one reader serves all."""


def write_model(path: Path, model: FittedModel, contract: Contract) -> None:
    stored = {
        "format": FORMAT,
        "digest": model.digest,
        "contract": contract.model_dump(mode="json"),
        "model": model.to_json(),
    }
    stored["checksum"] = _checksum(stored)
    path.write_text(json.dumps(stored, allow_nan=False, separators=(",", ":")))


def read_model(path: Path) -> tuple[FittedModel, Contract]:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT:
            raise InputError(
                f"{path} has format {stored['format']}, and this version reads {FORMAT}. Upgrade hedgerow."
            )
        model, contract = FittedModel.from_json(stored["model"]), Contract.model_validate(stored["contract"])
        # Format 1 has no checksum, so its contract can only be held against the model itself.
        is_first = stored["format"] == 1 and "checksum" not in stored
        is_whole = _agree(model, contract) if is_first else stored["checksum"] == _checksum(stored)
        if model.digest != stored["digest"] or not is_whole:
            raise InputError(f"{path} has changed since it was fitted. Copy it again from its run.")
        return model, contract
    except OSError as error:
        raise InputError(f"{path}: the model cannot be read ({error.strerror}).") from None
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
        raise InputError(
            f"{path} is not a hedgerow model, or is damaged. Use a run's fit/model.json."
        ) from None


def _checksum(stored: dict[str, Any]) -> str:
    """Of the whole file. The digest stands in for what the members learned, which is most of it."""
    members = [member | {"learned": None} for member in stored["model"]["members"]]
    return json_digest(stored | {"checksum": None, "model": stored["model"] | {"members": members}})


def _agree(model: FittedModel, contract: Contract) -> bool:
    problem, columns = model.problem, contract.inputs
    types = {column.name: column.type for column in problem.inputs}
    return (problem.task, problem.target) == (contract.task, contract.target) and all(
        name in columns and columns[name].type == types.get(name) for name in model.sources
    )
