"""Checking an S3 store's URL and variables. No message repeats a part that could be a secret."""

import re
from collections.abc import Mapping

from compstat_dist.errors import InputError

_ENDPOINTS = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
_FORMS = {  # obstore panics on a value that cannot stand in a request
    **dict.fromkeys(
        _ENDPOINTS,
        (
            r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?(/[\w./-]*)?",
            "a URL such as https://host:9000, with no credentials in it",
        ),
    ),
    **dict.fromkeys(_KEYS, (r"[!-~]+", "a key, with no space or line break")),
    "AWS_SESSION_TOKEN": (r"[!-~]*", "a token, with no space or line break"),
    **dict.fromkeys(("AWS_REGION", "AWS_DEFAULT_REGION"), (r"[\w-]+", "a name such as eu-west-1")),
}
_OTHER_SOURCES = (  # with any one set whole, obstore does not ask the instance for credentials
    ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"),
    ("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",),
    ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
)


def split_url(url: str) -> tuple[str, str]:
    """The bucket and the prefix."""
    scheme, _, rest = url.partition("://")
    if scheme.lower() != "s3":
        kind = f"{scheme}://" if scheme.isalnum() else "such"
        raise InputError(f"store must be a path or s3://bucket/prefix; {kind} URLs do not work.")
    bucket, _, prefix = rest.rstrip("/").partition("/")
    if re.search(r"[?#]", rest) or re.search(r"[:@]", bucket):
        raise InputError(
            "store: an S3 URL is s3://bucket/prefix, with no credentials, port or query. Put keys "
            "in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and the server in AWS_ENDPOINT_URL."
        )
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", bucket, re.ASCII):
        raise InputError("store: an S3 URL must begin with a bucket's name: s3://bucket/prefix.")
    if prefix and (not prefix.isprintable() or {"", ".", ".."} & set(prefix.split("/"))):
        raise InputError(
            "store: the prefix of an S3 URL cannot hold a control character, or a part that is "
            "empty, '.' or '..'."
        )
    return bucket, prefix


def checked_endpoint(variables: Mapping[str, str], has_profile: bool = False) -> str | None:
    """The server that `variables` name, or None for Amazon's, once they are fit for use."""
    for name, (pattern, form) in _FORMS.items():
        if name in variables and not re.fullmatch(pattern, variables[name], re.ASCII):
            raise InputError(f"{name} must be {form}. Mend it or unset it.")
    missing = [name for name in _KEYS if name not in variables]
    if len(missing) == 1:
        raise InputError(f"An S3 store needs both of its keys, and {missing[0]} is not set.")
    disabled, unsigned = (
        variables.get(name, "").lower() == "true"
        for name in ("AWS_EC2_METADATA_DISABLED", "AWS_SKIP_SIGNATURE")
    )
    other = any(all(name in variables for name in source) for source in _OTHER_SOURCES)
    if missing and disabled and not (unsigned or other or has_profile):
        raise InputError(
            "An S3 store needs credentials. Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, where the driver runs; AWS_EC2_METADATA_DISABLED rules out the "
            "instance's role."
        )
    return next((variables[name] for name in _ENDPOINTS if name in variables), None)


def checked_url(url: str) -> str:
    """The URL in its one spelling, and fit to be shown."""
    return "s3://" + "/".join(filter(None, split_url(url)))
