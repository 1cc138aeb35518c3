"""Delta tables with a past. The library writes no deletion vectors, so those follow the protocol's text."""

import json
import struct
import uuid
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake

from tests.data.tables import single_rows

CURRENT = {0: 1, 10: 7, 20: 1, 40: 1, 50: 1}
"""The rewards of `changed_table`, by `x`."""


def changed_table(path):
    """After one UPDATE and one DELETE."""
    write_deltalake(path, pa.table(single_rows(6, region=["north", "far: south"] * 3)), partition_by=["region"])
    DeltaTable(path).update(new_values={"reward": 7.0}, predicate="x = 10")
    DeltaTable(path).delete("x = 30")
    return path


def table_with_deletion_vector(path):
    """Its one file has six rows, of which the second and the fourth are deleted."""
    write_deltalake(path, pa.table(single_rows(6)))
    actions = map(json.loads, (path / f"_delta_log/{0:020}.json").read_text().splitlines())
    added = next(action["add"] for action in actions if "add" in action)
    bitmap = struct.pack("<IQI", 1681511377, 1, 0) + struct.pack("<IIHHIHH", 12346, 1, 0, 1, 16, 1, 3)
    content = struct.pack(">BI", 1, len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    (path / f"deletion_vector_{uuid.UUID(int=0)}.bin").write_bytes(content)
    vector = {"storageType": "u", "pathOrInlineDv": "0" * 20, "offset": 1, "sizeInBytes": len(bitmap), "cardinality": 2}
    features = {"readerFeatures": ["deletionVectors"], "writerFeatures": ["deletionVectors"]}
    _commit(
        path,
        1,
        {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}},
        {"remove": {"path": added["path"], "dataChange": True}},
        {"add": added | {"deletionVector": vector}},
    )
    return path


def renamed_table(path):
    """With column mapping. What its file calls `x` is the reward now, and the other way round."""
    (path / "_delta_log").mkdir(parents=True)
    physical = {"x": "reward", "reward": "x", "action": "col-1"}
    pq.write_table(pa.table(single_rows()).select(list(physical)).rename_columns(physical), file := path / "a.parquet")
    fields = [
        {
            "name": name,
            "type": "string" if name == "action" else "double",
            "nullable": True,
            "metadata": {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": stored},
        }
        for number, (name, stored) in enumerate(physical.items(), 1)
    ]
    metadata = {
        "id": "renamed",
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps({"type": "struct", "fields": fields}),
        "partitionColumns": [],
        "configuration": {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "3"},
    }
    added = {"path": file.name, "partitionValues": {}, "size": file.stat().st_size, "modificationTime": 0}
    protocol = {"minReaderVersion": 2, "minWriterVersion": 5}
    _commit(path, 0, {"protocol": protocol}, {"metaData": metadata}, {"add": added | {"dataChange": True}})
    return path


def rewards(log):
    episodes = log.whole.load()
    return dict(
        sorted(zip(episodes.states.numeric["x"][: len(episodes)].tolist(), episodes.reward.tolist(), strict=True))
    )


def _commit(path, version, *actions):
    (path / f"_delta_log/{version:020}.json").write_text("\n".join(map(json.dumps, actions)))
