"""model.json: a fitted model, with the contract by which its input is read."""

import json
from pathlib import Path

from hedgerow.errors import InputError
from hedgerow.model.fitted import FittedModel
from hedgerow.schemas.contract import Contract

FORMAT = 1


def write_model(path: Path, model: FittedModel, contract: Contract) -> None:
    stored = {"format": FORMAT, "digest": model.digest, "contract": contract.model_dump(mode="json")}
    path.write_text(json.dumps(stored | {"model": model.to_json()}, allow_nan=False, separators=(",", ":")))


def read_model(path: Path) -> tuple[FittedModel, Contract]:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT:
            raise InputError(
                f"{path} has format {stored['format']}, and this version reads {FORMAT}. Upgrade hedgerow."
            )
        model = FittedModel.from_json(stored["model"])
        if model.digest != stored["digest"]:
            raise InputError(f"{path} has changed since it was fitted. Copy it again from its run.")
        return model, Contract.model_validate(stored["contract"])
    except OSError as error:
        raise InputError(f"{path}: the model cannot be read ({error.strerror}).") from None
    except (ValueError, KeyError, TypeError, IndexError):
        raise InputError(
            f"{path} is not a hedgerow model, or is damaged. Use a run's fit/model.json."
        ) from None
