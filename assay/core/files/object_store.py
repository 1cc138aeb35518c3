"""S3, Google Cloud Storage and Azure Blob Storage through Arrow's file systems, with credentials from the environment.

Given no credentials, each of those clients asks the cloud's metadata address for the machine's own. So one is built
only where the environment names credentials, or asks for the machine's.
"""

import errno
import os
import re
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow as pa
from pyarrow import fs

from assay.core.errors import ConfigError, DataError
from assay.core.files.locations import STORES, store_address
from assay.core.redaction import is_secret_name, remember_secret

INSTANCE_SWITCH = "ASSAY_INSTANCE_CREDENTIALS"
_AWS_SOURCES = (
    *("AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_WEB_IDENTITY_TOKEN_FILE"),
    *("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"),
)
_NO_METADATA = "AWS_EC2_METADATA_DISABLED"
_SECONDS_TO_CONNECT, _SECONDS_OF_SILENCE, _SECONDS_OF_RETRIES = 5, 30, 10
_TRANSFERS_AT_ONCE, _BYTES_IN_A_REQUEST = 8, 2**24
_environment_lock = threading.Lock()


class Bucket:
    """The bucket of an address. Its methods take keys, which begin below it."""

    def __init__(self, uri: str) -> None:
        address = store_address(uri)
        self.uri, self._name = address["root"], address["bucket"]
        self.key = address["key"].rstrip("/")
        """What the address names in it."""
        for name, value in os.environ.items():
            if name.startswith(("AWS_", "AZURE_")) and is_secret_name(name):
                remember_secret(value)
        try:
            with self._plain_errors(""):
                self._system = _CLIENTS[STORES[address["scheme"]]](address["host"])
        except ImportError as error:
            raise ConfigError(f"{self.uri} can't be reached. {error}. Install another build of PyArrow.") from None

    def files(self, key: str) -> dict[str, fs.FileInfo]:
        """By key: the file that `key` names, or else all below it."""
        if key and (found := self._info(key)).type != fs.FileType.Directory:
            return {key: found} if found.is_file else {}
        with self._plain_errors(key):
            below = self._system.get_file_info(fs.FileSelector(self._path(key), allow_not_found=True, recursive=True))
        return {entry.path.removeprefix(f"{self._name}/"): entry for entry in below if entry.is_file}

    def is_folder(self, key: str) -> bool:
        return bool(self._info(key).type == fs.FileType.Directory)

    def require(self) -> None:
        """A store answers alike for a missing key and a missing bucket."""
        with suppress(OSError):  # who may read only a folder can't ask
            if self._system.get_file_info(self._name).type == fs.FileType.NotFound:
                raise DataError(f"There is no bucket {self.uri}. Check its name, and which account and server are set.")

    def places(self, keys: Iterable[str], folder: Path, below: str = "") -> dict[str, Path]:
        """Where each key's copy goes, if `folder` stands for the folder `below`."""
        names = {key: key.removeprefix(f"{below}/") for key in keys}
        for key, name in names.items():
            if {"", ".", ".."} & set(re.split(r"[/\\]", name)):
                raise DataError(f"{self.uri}/{key} has a name that no file on a disk can have. Rename it.")
        return {key: folder / name for key, name in names.items()}

    def download(self, keys: Iterable[str], folder: Path, below: str = "") -> None:
        targets = self.places(keys, folder, below)

        def fetch(key: str) -> None:
            targets[key].parent.mkdir(parents=True, exist_ok=True)
            with targets[key].open("wb") as target:
                for chunk in self._chunks(key):
                    target.write(chunk)

        _for_each(fetch, targets)

    def upload(self, sources: Mapping[str, Path]) -> None:
        def put(key: str) -> None:
            content = sources[key].read_bytes()
            with self._plain_errors(key), self._system.open_output_stream(self._path(key), None) as target:
                target.write(content)

        _for_each(put, sources)

    def replace(self, key: str, source: Path) -> None:
        """Readers get the old content or the new. An upload alone would empty an Azure blob first."""
        partial = f"{key}.partial-{uuid.uuid4().hex}"
        self.upload({partial: source})
        with self._plain_errors(key):
            self._system.copy_file(self._path(partial), self._path(key))
        with suppress(OSError):  # a writer need not have the right to delete
            self._system.delete_file(self._path(partial))

    def _chunks(self, key: str) -> Iterator[bytes]:
        with self._plain_errors(key), self._system.open_input_stream(self._path(key), None) as source:
            while chunk := source.read(_BYTES_IN_A_REQUEST):
                yield chunk

    def _info(self, key: str) -> fs.FileInfo:
        with self._plain_errors(key):
            return self._system.get_file_info(self._path(key))

    def _path(self, key: str) -> str:
        return f"{self._name}/{key}".rstrip("/")

    @contextmanager
    def _plain_errors(self, key: str) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            place, cause = f"{self.uri}/{key}".rstrip("/"), " ".join(str(error).split())[:500].rstrip(".")
            if getattr(error, "errno", None) == errno.ENOENT:
                self.require()
                raise DataError(f"{place} is not in the store. Was it removed?") from None
            raise DataError(
                f"{place} can't be reached: {cause}. Check the server's address and region, the credentials, and "
                "what they may do in this bucket."
            ) from None


def _for_each(transfer: Callable[[str], None], keys: Iterable[str]) -> None:
    """The first failure cancels those that have not begun."""
    with ThreadPoolExecutor(_TRANSFERS_AT_ONCE) as pool:
        list(pool.map(transfer, keys))


def _s3(host: str | None) -> fs.FileSystem:
    files = (
        _variable("AWS_SHARED_CREDENTIALS_FILE") or "~/.aws/credentials",
        _variable("AWS_CONFIG_FILE") or "~/.aws/config",
    )
    has_file = any(os.path.isfile(os.path.expanduser(file)) for file in files)
    _require(has_file or _variable(*_AWS_SOURCES), "S3", "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE")
    # The client reads this variable as it is built. Other clients in this process are none of our business.
    with _environment_lock:
        before = os.environ.get(_NO_METADATA)
        if not _may_ask_instance():
            os.environ[_NO_METADATA] = "true"
        try:
            return fs.S3FileSystem(
                region=_variable("AWS_REGION", "AWS_DEFAULT_REGION"),
                endpoint_override=_variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
                connect_timeout=_SECONDS_TO_CONNECT,
                request_timeout=_SECONDS_OF_SILENCE,
                allow_delayed_open=True,  # so that a small file takes one request
            )
        finally:
            os.environ.pop(_NO_METADATA, None)
            os.environ.update({} if before is None else {_NO_METADATA: before})


def _gcs(host: str | None) -> fs.FileSystem:
    limit = timedelta(seconds=_SECONDS_OF_RETRIES)  # the default is a quarter of an hour
    if emulator := _variable("STORAGE_EMULATOR_HOST"):
        scheme, _, server = emulator.rstrip("/").rpartition("://")
        return fs.GcsFileSystem(
            anonymous=True, scheme=scheme or "http", endpoint_override=server, retry_time_limit=limit
        )
    login = Path(os.environ.get("APPDATA") or Path.home() / ".config", "gcloud/application_default_credentials.json")
    file = Path(_variable("GOOGLE_APPLICATION_CREDENTIALS") or login)
    remedy = "GOOGLE_APPLICATION_CREDENTIALS to a key file, or run `gcloud auth application-default login`"
    _require(os.path.isfile(file) and os.access(file, os.R_OK), "Google Cloud Storage", remedy)
    return fs.GcsFileSystem(retry_time_limit=limit)


def _azure(host: str | None) -> fs.FileSystem:
    """`host` is that of `abfss://CONTAINER@ACCOUNT.dfs.core.windows.net`."""
    pairs = os.environ.get("AZURE_STORAGE_CONNECTION_STRING", "").split(";")
    stated = dict(pair.split("=", 1) for pair in pairs if "=" in pair)
    account = (host or "").partition(".")[0] or stated.get("AccountName")
    if not (account := account or _variable("AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT")):
        raise ConfigError(
            "No Azure account is named. Set AZURE_STORAGE_ACCOUNT_NAME or AZURE_STORAGE_CONNECTION_STRING."
        )
    login = {}
    principal = {name: _variable(f"AZURE_{name.upper()}") for name in ("tenant_id", "client_id", "client_secret")}
    if key := stated.get("AccountKey") or _variable("AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_KEY"):
        login = {"account_key": key}
    elif token := stated.get("SharedAccessSignature") or _variable("AZURE_STORAGE_SAS_TOKEN"):
        login = {"sas_token": f"?{token.removeprefix('?')}"}
    for secret in login.values():
        remember_secret(secret)
    credentials = login or (principal if all(principal.values()) else {})
    _require(
        credentials, "Azure", "AZURE_STORAGE_ACCOUNT_KEY, AZURE_STORAGE_SAS_TOKEN or a service principal's variables"
    )
    return fs.AzureFileSystem(account, **credentials, **_azure_servers(account, host, stated))


def _azure_servers(account: str, host: str | None, stated: Mapping[str, str]) -> dict[str, str]:
    """Arrow puts the account before a server's name that starts with a dot, and otherwise after it."""
    suffix = stated.get("EndpointSuffix", "core.windows.net")
    named = f"https://{host.replace('.dfs.', '.blob.')}" if host and "." in host else None
    url = urlsplit(named or stated.get("BlobEndpoint") or f"https://{account}.blob.{suffix}")
    server = url.netloc if url.path.strip("/") else url.netloc.removeprefix(account)
    return {
        "blob_storage_authority": server,
        "dfs_storage_authority": server.replace(".blob.", ".dfs."),
        "blob_storage_scheme": url.scheme,
        "dfs_storage_scheme": url.scheme,
    }


def _require(credentials: object, store: str, variables: str) -> None:
    if not (credentials or _may_ask_instance()):
        raise ConfigError(
            f"There are no credentials for {store}. Set {variables}. To use this cloud machine's own identity, "
            f"set {INSTANCE_SWITCH}=1."
        )


def _may_ask_instance() -> bool:
    return os.environ.get(INSTANCE_SWITCH, "").lower() in ("1", "true")


def _variable(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


_CLIENTS = {"s3": _s3, "gs": _gcs, "az": _azure}
