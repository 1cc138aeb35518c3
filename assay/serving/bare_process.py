"""A script that calls a policy file as a server would: with torch, and without Assay.

Its arguments are the policy, a file of calls by name, and the file for each call's outputs or error.
"""

import sys
from typing import Any

import torch
from torch.jit._serialization import load  # noqa: TID251  # as the manual tells a server to


def call_each(policy: torch.nn.Module, calls: dict[str, list[Any]]) -> dict[str, Any]:
    results: dict[str, Any] = {}
    for name, arguments in calls.items():
        try:
            results[name] = policy(*arguments)
        except (RuntimeError, IndexError, torch.jit.Error) as error:
            results[name] = str(error)
    return results


def main(policy_path: str, calls_path: str, results_path: str) -> None:
    sys.modules["assay"] = None  # type: ignore[assignment]  # importing it now fails
    try:
        policy = load(policy_path, map_location="cpu")
    except RuntimeError as error:
        sys.exit(str(error).strip().partition("\n")[0])  # the cause comes first, and then the file's code
    torch.save(call_each(policy, torch.load(calls_path)), results_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
