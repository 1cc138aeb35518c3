"""What makes a published folder one of MLflow's models: its `MLmodel`, with a signature, and its environment."""

import platform
import zipfile
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa
from mlflow.models import Model, ModelSignature
from mlflow.pyfunc import add_to_model
from mlflow.types.schema import AnyType, ColSpec, DataType, Schema

from assay.core.config.yaml_file import write_config_file
from assay.core.release import VERSION
from assay.core.results.output import RLTrainingOutput
from assay.registry.interface import stored_schema
from assay.serving.load import load_policy

_NEEDED_TO_SERVE = (
    *("mlflow", "torch", "numpy", "pandas", "pyarrow", "duckdb", "pydantic", "dataclasses-json"),
    *("lazy_loader", "filelock", "psutil", "rich", "ruamel.yaml", "sqlglot", "tzdata"),
)
_TYPES = {pa.string(): DataType.string, pa.int64(): DataType.long, pa.float64(): DataType.double}


def describe_model(output: RLTrainingOutput, run_id: str) -> None:
    """Write them into the output's folder."""
    folder = output.run_folder
    pins = [f"{name}=={version(name).partition('+')[0]}" for name in _NEEDED_TO_SERVE]
    (folder / "requirements.txt").write_text("".join(f"{line}\n" for line in [*pins, _write_wheel(folder)]))
    python, requirements = platform.python_version(), ["-r requirements.txt"]
    write_config_file(
        folder / "python_env.yaml", {"python": python, "build_dependencies": ["pip"], "dependencies": requirements}
    )
    conda = {"channels": ["conda-forge"], "dependencies": [f"python={python}", "pip", {"pip": requirements}]}
    write_config_file(folder / "conda.yaml", {"name": "mlflow-env", **conda})
    model = Model(artifact_path="model", run_id=run_id, signature=_signature(output))
    add_to_model(
        model,
        "assay.publishers.mlflow_model",
        data=output.policy_path.name,
        conda_env="conda.yaml",
        python_env="python_env.yaml",
    )
    model.save(folder / "MLmodel")


def _signature(output: RLTrainingOutput) -> ModelSignature:
    """MLflow drops the columns that it doesn't name. Their types are left to the policy, which takes more of them."""
    contract, paths = load_policy(output.policy_path).contract, stored_schema(output.run_folder).feature_paths
    own = contract.description
    features, mask = [*own.numeric, *own.categorical], own.possible_actions or "possible_actions"
    optional = [*(path[0] for path in paths.values()), mask, mask.partition(".")[0]]
    if items := own.items:  # a table may have a row for each candidate
        optional += filter(None, [items.decision_column, items.candidate_column, *items.numeric, *items.categorical])
    required = dict.fromkeys(optional, False) | {name: name not in paths for name in features}
    inputs = [ColSpec(AnyType(), name, required[name]) for name in dict.fromkeys([*features, *optional])]
    types = contract.column_types() | {"policy_version": pa.string()}
    outputs = [ColSpec(_TYPES.get(kind, AnyType()), name) for name, kind in types.items()]
    return ModelSignature(Schema(inputs), Schema(outputs))


def _write_wheel(folder: Path) -> str:
    """Of this very Assay. Under its name, a package index may hold anything."""
    package, name, info = Path(__file__).parents[1], f"assay-{VERSION}-py3-none-any.whl", f"assay-{VERSION}.dist-info"
    with zipfile.ZipFile(folder / name, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as wheel:
        for path in sorted([*package.rglob("*.py"), *package.rglob("*.pyi")]):
            wheel.write(path, path.relative_to(package.parent))
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: assay\nVersion: {VERSION}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "".join(f"{each},,\n" for each in [*wheel.namelist(), f"{info}/RECORD"]))
    return f"./{name}"
