"""A catalogue as an Arrow table, as bytes, and beside a log's stored rows."""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from assay.core.arrays import Integers
from assay.core.errors import DataError
from assay.core.files.run_files import STORED_ITEMS
from assay.data.io import arrays
from assay.data.io.stored_rows import open_location, stored_names
from assay.data.schema import ItemSchema
from assay.policy.items import ItemCatalogue, sorted_sets
from assay.policy.ragged import Ragged

_CANDIDATES_AT_ONCE = 2**20


@dataclass(frozen=True)
class KeyedCatalogue:
    """A catalogue in the order of its ids, with the text by which a table's lists name each of its rows."""

    catalogue: ItemCatalogue
    keys: pa.Array
    """The ids, or where the log describes its own candidates, a hash of each description."""

    @classmethod
    def of(cls, rows: pa.Table, schema: ItemSchema, has_whole_ids: bool) -> Self:
        """From the columns `key` and `id`, and the features under their stored names."""
        rows = rows.sort_by([("id", "ascending"), ("key", "ascending")])
        numeric = {
            name: arrays.vectors(rows[column], size)
            if (size := schema.vector_sizes.get(name))
            else arrays.numbers(rows[column])
            for name, column in stored_names("numeric", schema.numeric).items()
        }
        texts = {name: arrays.texts(rows[at]) for name, at in stored_names("categorical", schema.categorical).items()}
        catalogue = ItemCatalogue(arrays.texts(rows["id"]), numeric, texts, has_whole_ids)
        return cls(catalogue, rows["key"].combine_chunks().cast(pa.string()))

    @classmethod
    def from_parquet(cls, content: bytes, schema: ItemSchema) -> Self:
        rows = pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
        return cls.of(rows, schema, rows.schema.metadata[b"ids"] == b"whole")

    @classmethod
    def load(cls, location: str, schema: ItemSchema) -> Self:
        try:
            system, folder = open_location(location)
            with system.open_input_stream(f"{folder}/{STORED_ITEMS}") as file:
                return cls.from_parquet(file.read(), schema)
        except (OSError, pa.ArrowException) as error:
            raise DataError(
                f"The prepared items at {location} can't be read ({error}). Restore them, or start the run afresh."
            ) from None

    def to_parquet(self, schema: ItemSchema) -> bytes:
        own, sink = self.catalogue, pa.BufferOutputStream()
        columns = {"key": self.keys, "id": pa.array(own.ids, pa.string())}
        for name, column in stored_names("numeric", schema.numeric).items():
            values = own.numeric[name]
            flat = pa.array(values.ravel())
            columns[column] = flat if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(flat, values.shape[1])
        for name, column in stored_names("categorical", schema.categorical).items():
            columns[column] = pa.array(own.categorical[name], pa.string())
        pq.write_table(pa.table(columns, metadata={"ids": "whole" if own.has_whole_ids else "text"}), sink)
        return bytes(sink.getvalue())

    def save(self, location: str, schema: ItemSchema) -> None:
        system, folder = open_location(location)
        with system.open_output_stream(f"{folder}/{STORED_ITEMS}") as file:
            file.write(self.to_parquet(schema))

    @property
    def count(self) -> int:
        """Of different ids."""
        return len(set(self.catalogue.ids))

    @property
    def digest(self) -> str:
        own, found = self.catalogue, hashlib.sha256()
        for name, texts in {"": own.ids, **own.categorical}.items():
            found.update(repr((name, texts.tolist())).encode())
        for name, numbers in own.numeric.items():
            found.update(name.encode() + np.nan_to_num(numbers, nan=np.inf).tobytes())
        return found.hexdigest()

    def pools(self, lists: pa.ChunkedArray) -> Ragged:
        """Each list of keys as the catalogue's rows. A piece at a time, since sorting takes eight times the memory."""
        length = arrays.lengths(lists)
        size = max(_CANDIDATES_AT_ONCE // max(int(length.max(initial=0)), 1), 1)
        pieces = [
            sorted_sets(self._rows_of(pc.list_flatten(lists[start : start + size])), length[start : start + size])
            for start in range(0, max(len(length), 1), size)
        ]
        values, lengths = zip(*((piece.values, piece.length) for piece in pieces), strict=True)
        return Ragged.of(np.concatenate(values), np.concatenate(lengths))

    def _rows_of(self, keys: pa.ChunkedArray) -> Integers:
        return np.array(pc.index_in(keys.cast(pa.string()), self.keys), dtype=np.int64)
