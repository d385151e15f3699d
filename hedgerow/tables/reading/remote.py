"""Fetches the files that a URL names, and keeps its secrets out of every message."""

import re
import tempfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import aiohttp
import fsspec

from hedgerow.errors import InputError, SourceUnavailableError
from hedgerow.limits import MAX_UNPACKED_BYTES, check_unpacked
from hedgerow.tables.reading.fingerprint import PARQUET_PARTS, in_order, is_part
from hedgerow.text import redact, redact_url

SILENT_SECONDS = 120
"""A download may take any time, so long as it never stalls for this long."""
_BAD_SETTINGS = ("NoCredentialsError", "PartialCredentialsError", "ProfileNotFound", "ParamValidationError")


def downloads(url: str) -> Generator[tuple[str, Path], None, None]:
    """Each file's name and a local copy, so that a failing network is never mistaken for a damaged file.

    A copy lasts until the next is asked for.
    """
    schemes = [scheme for scheme in ("http", "https") if f"{scheme}://" in url]
    with _reaching(url):
        options = dict.fromkeys(schemes, _http_options())
        # A file system that is used again remembers its listings, and so misses the files added since.
        system, path = fsspec.url_to_fs(_sendable(url), skip_instance_cache=True, **options)
        if not schemes and "*" not in path and system.isdir(path):
            path = f"{path.rstrip('/')}/{PARQUET_PARTS}"
        address = path.partition("?")[0]
        start = address.partition("*")[0].rfind("/") + 1
        paths = in_order(system.glob(path)) if "*" in address else [path]
        paths = [one for one in paths if not path.endswith(PARQUET_PARTS) or is_part(one[start:])]
        if not paths:
            raise FileNotFoundError("no file matches")
    for remote in paths:
        with tempfile.TemporaryDirectory() as scratch:
            copy, name = Path(scratch, "copy"), remote.partition("?")[0][start:].rpartition("@")[2]
            with _reaching(url):
                system.get_file(_sendable(remote), str(copy), callback=_Bounded(name))
            with copy.open("rb") as file:
                # Content-Encoding may describe the file's own packing, which the client has then undone.
                is_unpacked = schemes and file.read(2) != b"\x1f\x8b"
            yield re.sub(r"(?i)\.gz$", "", name) if is_unpacked else name, copy


class _Bounded(fsspec.Callback):  # type: ignore[misc]
    """Stops a download that the client unpacks, as it arrives, to more than the limits allow."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name

    def call(self, *_: Any, **__: Any) -> None:
        check_unpacked(self._name, self.value, self.size or MAX_UNPACKED_BYTES)


def _http_options() -> dict[str, Any]:
    """Proxies as the environment has them, and URLs as they were signed."""
    timeout = aiohttp.ClientTimeout(sock_connect=30, sock_read=SILENT_SECONDS)
    client = {"trust_env": True, "timeout": timeout, "requote_redirect_url": False}
    return {"encoded": True, "client_kwargs": client}


def _sendable(url: str) -> str:
    """With only that quoted which HTTP cannot carry.

    >>> _sendable("https://host/5% up.csv?sig=a%2Fb")
    'https://host/5%25%20up.csv?sig=a%2Fb'
    """
    host = re.match(r"https?://[^/]*", url)
    if host is None:
        return url
    return host[0] + re.sub(r"[^!-~]|%(?![0-9A-Fa-f]{2})", lambda found: quote(found[0]), url[host.end() :])


@contextmanager
def _reaching(url: str) -> Iterator[None]:
    """Explains a remote failure, without its secrets. Each file system raises errors of its own."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = error.__cause__ or error
        said = redact(f"{type(cause).__name__}: {cause}".replace(url, redact_url(url))).rstrip(": .")
        if isinstance(error, ImportError):
            raise InputError(f"{redact_url(url)}: needs another package ({redact(str(error))}).") from None
        if _is_lasting(cause):
            raise InputError(
                f"{redact_url(url)}: cannot be read ({said}). Check the URL and your access."
            ) from None
        raise SourceUnavailableError(
            f"{redact_url(url)}: did not answer ({said}). Try again later."
        ) from None


def _is_lasting(cause: BaseException) -> bool:
    """Whether the source or its client refused. botocore is known by names: it may not be installed."""
    status, response = getattr(cause, "status", None), getattr(cause, "response", None)
    if isinstance(response, dict):
        is_slow = response.get("Error", {}).get("Code") == "RequestTimeout"  # Which S3 sends as a 400.
        status = 408 if is_slow else response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    if isinstance(status, int):
        return status < 500 and status not in (408, 429)
    refusals = FileNotFoundError | PermissionError | IsADirectoryError | ValueError
    return isinstance(cause, refusals) or type(cause).__name__ in _BAD_SETTINGS
