"""What a version asks of its servers: the file that they load, the features they send and the actions they take."""

from pathlib import Path

from assay.core.errors import ConfigError
from assay.core.files.run_files import ONNX_FILE, SETUP_FILE
from assay.core.records import read_document
from assay.data.schema import ItemSchema, LogSchema
from assay.registry.version import Version

MOST_NAMED = 8


def stored_schema(folder: Path) -> LogSchema:
    """Of a run or a version. `SetupData` would import Arrow, which `assay models` needn't wait for."""
    return LogSchema.from_dict(read_document(folder / SETUP_FILE)["log"]["schema"])


def check_same_kind(live: Version, schema: LogSchema, name: str) -> None:
    served = stored_schema(live.folder)
    if not served.action_space.matches(schema.action_space):
        raise ConfigError(
            f"Live version {live.version} of '{name}' has {served.kind} actions ({_some(served.actions)}), and this "
            f"policy's are {schema.kind} ({_some(schema.actions)}), which its servers can't carry out. "
            "Publish it under a new name, with FileSystemPublisher's `name`."
        )


def new_demands(before: Version, after: Version) -> str:
    """Sentences on what servers must do for `after` that they needn't for `before`. Empty if there is nothing."""
    if any(SETUP_FILE in version.damaged_files() for version in (before, after)):
        return ""
    old, new = stored_schema(before.folder), stored_schema(after.folder)
    features = [name for name, _ in sorted(_forms(new).items() - _forms(old).items())]
    actions = sorted(set(new.action_space.labels) - set(old.actions))
    sentences = []
    if features:
        sentences.append(f"Its servers must send {_some(features)}, new or changed since version {before.version}.")
    if actions:
        sentences.append(f"Its servers must know {_some(actions)}, which version {before.version} never chose.")
    if (size := new.action_space.slate_size) != (earlier := old.action_space.slate_size):
        sentences.append(f"It fills {size} places, where version {before.version} filled {earlier}.")
    if drops_onnx_file(before, after):
        form = "takes other inputs than" if ONNX_FILE in after.modules.values() else "is absent, unlike"
        sentences.append(f"Its {ONNX_FILE} {form} that of version {before.version}.")
    return " ".join(sentences)


def drops_onnx_file(before: Version, after: Version) -> bool:
    """Whether a server of the one's ONNX file would fail on the other. Each form of that file has a name of its own."""
    return any(file == ONNX_FILE and name not in after.modules for name, file in before.modules.items())


def _forms(schema: LogSchema | ItemSchema) -> dict[str, str]:
    numeric = {name: f"{schema.vector_sizes.get(name, 'one')} numbers" for name in schema.numeric}
    forms = numeric | dict.fromkeys(schema.categorical, "text")
    if isinstance(schema, LogSchema) and schema.items:
        forms |= {f"item:{name}": form for name, form in (_forms(schema.items) | {schema.items.id: "text"}).items()}
    return forms


def _some(names: list[str]) -> str:
    rest = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return ", ".join(f"'{name}'" for name in names[:MOST_NAMED]) + rest
