"""The contract of each kind of policy, chosen by what a file says about itself."""

import json

from assay.core.errors import DataError
from assay.core.records import check_format_version
from assay.serving.contracts.base import PolicyContract
from assay.serving.contracts.candidates import CandidateContract
from assay.serving.contracts.continuous import ContinuousContract
from assay.serving.contracts.critic import CriticContract
from assay.serving.contracts.discrete import DiscreteContract
from assay.serving.contracts.items import ItemContract
from assay.serving.contracts.slates import SlateContract
from assay.serving.description import DESCRIPTION_FILE, Description

CONTRACTS: dict[str, type[PolicyContract]] = {
    contract.kind: contract
    for contract in (DiscreteContract, ContinuousContract, CandidateContract, ItemContract, SlateContract)
}


def read_contract(text: str | bytes, file: str) -> PolicyContract:
    """From the `policy.json` in `file`."""
    where = f"The {DESCRIPTION_FILE} in {file}"
    try:
        document = json.loads(text)
    except ValueError:
        raise DataError(f"{where} is absent or no JSON. Save it in `_extra_files`, or in ONNX's metadata.") from None
    check_format_version(document, where)
    if document.get("kind") == CriticContract.kind:
        raise DataError(f"{file} is a critic, which values actions and chooses none. Use default_model.torchscript.")
    if not (contract := CONTRACTS.get(str(document.get("kind")))):
        raise DataError(f"{where} needs `kind`, one of: {', '.join(CONTRACTS)}.")
    for key in ("numeric", "categorical", "actions"):
        if not isinstance(document.get(key), list):
            raise DataError(f"{where} needs `{key}`, a list of names.")
    description = Description.from_dict(document | {"actions": list(map(contract.action_name, document["actions"]))})
    if not (description.actions or description.items) or len(set(description.actions)) < len(description.actions):
        raise DataError(f"{where} needs `actions` to name each action once.")
    return contract(description)
