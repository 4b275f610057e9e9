"""Single requests to S3, through obstore.

obstore's errors quote the server's reply, which can quote a credential. None leaves this module,
not even as another error's context.
"""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import cached_property
from importlib.metadata import version as installed_version
from typing import Any, NamedTuple, TypeVar

from compstat_dist.errors import InputError, StoreError
from compstat_dist.store.address import checked_endpoint, split_url
from compstat_dist.store.profiles import Profile, uses_profile

_Value = TypeVar("_Value")
_SILENT_SECONDS = 5  # a read or a small write is given up after this long without a byte
_UPLOAD_SECONDS = 60
_RETRIES = 2  # obstore's own, within a second
_PACE_SECONDS = 1.05  # between writes to a key, on a server that allows one a second
_OLDEST_OBSTORE = 0, 11


class Outage(Exception):
    """Trouble that may pass. A write that meets it may or may not have been made."""


class _Throttled(Outage):
    """The server wants fewer requests."""


class Conflict(Exception):
    """The object is not the version that a write was conditional on."""


class _Absent(Exception):
    """There is no such key."""


class Stored(NamedTuple):
    data: bytes
    version: str


def _require_obstore() -> None:
    try:
        import obstore.store  # noqa: F401
    except ImportError:
        raise InputError('An s3:// store needs obstore: pip install ".[s3]".') from None
    found = installed_version("obstore")
    if tuple(map(int, re.findall(r"\d+", found)[:2])) < _OLDEST_OBSTORE:
        raise InputError(
            f"An s3:// store needs obstore 0.11 or later, not {found}: pip install -U obstore."
        )


class Bucket:
    """The objects below one prefix. `answered` is whether the server has ever served us.

    A version is sent `quoted`, as the standard has it, unless the lease finds that refused.
    """

    def __init__(self, url: str) -> None:
        self._name, self._prefix = split_url(url)
        self.location = f"s3://{self._name}/{self._prefix}".rstrip("/")
        self._endpoint = checked_endpoint(os.environ, has_profile := uses_profile())
        _require_obstore()
        self._profile = Profile() if has_profile else None
        self.answered, self.quoted = False, True
        self._paced = ".r2.cloudflarestorage.com" in (self._endpoint or "")
        self._written: dict[str, float] = {}  # when we last tried, by key
        self._brisk = self._connect(_RETRIES, read_timeout=f"{_SILENT_SECONDS}s", timeout="1h")

    @cached_property
    def _uploader(self) -> Any:
        return self._connect(_RETRIES, timeout=f"{_UPLOAD_SECONDS}s")

    @cached_property
    def _deleter(self) -> Any:
        """A delete has no condition, so it must not be sent again without a look at the lease."""
        return self._connect(0, timeout="20s")

    def _connect(self, retries: int, **timeouts: str) -> Any:
        from obstore.exceptions import BaseError
        from obstore.store import S3Store

        self._failures = (BaseError, OSError, ValueError)
        options: Any = {"allow_http": (self._endpoint or "").startswith("http://"), **timeouts}
        try:
            return S3Store(
                self._name,
                prefix=self._prefix or None,
                client_options=options,
                credential_provider=self._profile,
                retry_config={"max_retries": retries, "retry_timeout": timedelta(seconds=1)},
            )
        except self._failures:
            pass
        raise InputError(f"obstore cannot use the AWS_ variables that are set for {self.location}.")

    def get(self, key: str, suffix: int | None = None) -> Stored | None:
        """The object, or only its last `suffix` bytes."""

        def fetch() -> Stored:
            reply = self._brisk.get(key, options={"range": {"suffix": suffix}} if suffix else None)
            version = reply.meta["e_tag"]
            return Stored(bytes(reply.bytes()), version)

        try:
            return self._request("read", fetch)
        except _Absent:
            return None

    def put(self, key: str, data: bytes, version: str | None, small: bool = False) -> str:
        """Replace that `version` of `key`, or with None create it. Return the new version."""
        client = self._brisk if small else self._uploader
        tag = version if self.quoted or version is None else version.strip('"')
        mode = "create" if tag is None else {"e_tag": tag}

        def send() -> str:
            if self._paced and key in self._written:
                time.sleep(max(0, self._written[key] + _PACE_SECONDS - time.monotonic()))
            try:
                return client.put(key, data, mode=mode)["e_tag"]
            finally:
                self._written[key] = time.monotonic()

        with suppress(_Throttled):
            return self._request("write to", send)
        self._paced = True
        return self._request("write to", send)

    def delete(self, keys: list[str]) -> None:
        self._request("delete from", lambda: self._deleter.delete(keys))

    def names(self, folder: str) -> list[str]:
        found = self._request("list", lambda: self._brisk.list_with_delimiter(folder or None))
        paths = [*found["common_prefixes"], *(meta["path"] for meta in found["objects"])]
        # A console's "create folder" makes an object with the folder's own path.
        return sorted({path.rpartition("/")[2] for path in paths if path != folder})

    def below(self, folder: str) -> list[str]:
        """Every key below `folder`, at any depth."""
        found = self._request("list", lambda: self._brisk.list(folder).collect())
        return [meta["path"] for meta in found]

    def _request(self, action: str, send: Callable[[], _Value]) -> _Value:
        try:
            value = send()
        except self._failures as error:
            ours = self._in_our_words(action, error)
        else:
            self.answered = True
            return value
        self.answered |= isinstance(ours, _Absent)
        raise ours

    def _in_our_words(self, action: str, error: Exception) -> Exception:
        text = str(error)
        status = int(found[1]) if (found := re.search(r"status code: (\d{3})", text)) else 0
        found = re.search(r'(?:<Code>|\bcode: ")((?:[A-Z][a-z]+|KMS\.)+)[<"]', text)
        code = found[1] if found else ""
        reply = " ".join(filter(None, [f"HTTP {status}" if status else "", code]))
        server = self._endpoint or "Amazon S3"
        if self._profile and self._profile.trouble:
            return Outage(self._profile.trouble)
        if re.search(r"/latest/api/token|/latest/meta-data/iam/", text):  # whatever its status
            return Outage("AWS_ACCESS_KEY_ID is not set, and the instance gave no credentials")
        if code == "NoSuchBucket":
            kind = StoreError if self.answered else InputError
            return kind(f"store: {server} has no bucket {self._name!r}. Create it first.")
        if action == "read" and status == 404:
            return _Absent()
        if action == "write to" and (status in (409, 412) or code == "NoSuchKey"):
            return Conflict()
        passing = status in (408, 429, 500, 502, 503, 504)
        if passing or code in ("RequestTimeout", "InternalError", "SlowDown"):
            return (_Throttled if status == 429 else Outage)(f"{server} is in trouble ({reply})")
        if status in (401, 403) or "Token" in code or code == "AccessDenied":
            cause = f"access is denied ({reply}). Check the AWS credentials and what they permit"
        elif "redirect without LOCATION" in text or code == "AuthorizationHeaderMalformed":
            cause = "its bucket is in another region. Set AWS_REGION"
        elif status == 501 and action == "write to":
            cause = f"{server} lacks the conditional writes that keep two drivers apart ({reply})"
        elif reply:
            cause = f"{server} refused ({reply})"
        elif "InvalidCertificate" in text:
            cause = f"the certificate of {server} is not trusted"
        elif "HTTP error" in text:
            return Outage(f"{server} does not answer")
        else:
            cause = f"the request to {server} failed ({type(error).__name__})"
        return StoreError(f"Cannot {action} the store {self.location}: {cause}.")
