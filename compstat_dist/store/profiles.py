"""Credentials from an AWS profile: a file of keys, single sign-on, a role or a program.

boto3's errors can quote a file or a program's output, so only their kinds are passed on.
"""

import os
import time
from datetime import timedelta
from pathlib import Path
from typing import Any

from compstat_dist.errors import InputError

REREAD_SECONDS = 10.0  # for keys in a file, which another program may replace
_FILES = {"AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials", "AWS_CONFIG_FILE": "~/.aws/config"}


def uses_profile() -> bool:
    """As for AWS's own tools, keys in variables come first."""
    if "AWS_ACCESS_KEY_ID" in os.environ or os.getenv("AWS_SKIP_SIGNATURE", "").lower() == "true":
        return False
    files = (Path(os.getenv(name, usual)).expanduser() for name, usual in _FILES.items())
    return "AWS_PROFILE" in os.environ or any(map(Path.is_file, files))


class Profile:
    """A credential provider for obstore. `trouble` says why it last gave none."""

    def __init__(self) -> None:
        self.trouble = ""
        self._provider: Any = None
        self._read = time.monotonic()
        if self._credentials() is None:
            raise InputError(f"An S3 store needs credentials, but {self.trouble}.")

    @property
    def config(self) -> dict[str, str]:
        """The profile's region, unless a variable names one."""
        named = {"AWS_REGION", "AWS_DEFAULT_REGION"} & os.environ.keys()
        return {} if named else self._provider.config

    def __call__(self) -> Any:
        if (found := self._credentials()) is None:
            raise OSError(self.trouble)
        return found

    def _credentials(self) -> Any:
        try:
            from obstore.auth.boto3 import Boto3CredentialProvider
        except ImportError:
            raise InputError('An AWS profile needs boto3: pip install ".[s3]".') from None
        renews_itself = self._provider and hasattr(self._provider.credentials, "refresh_needed")
        due = time.monotonic() - self._read > REREAD_SECONDS and not renews_itself
        try:
            if self._provider is None or due:
                # By default obstore would keep a token for half an hour, whenever that expires.
                self._provider = Boto3CredentialProvider(ttl=timedelta(seconds=REREAD_SECONDS))
                self._read = time.monotonic()
            found, self.trouble = self._provider(), ""
        except Exception as error:
            name = os.getenv("AWS_PROFILE", "default")
            cause = "it has none" if type(error) is ValueError else type(error).__name__
            found, self.trouble = None, f"the AWS profile {name!r} gave no credentials ({cause})"
        return found
