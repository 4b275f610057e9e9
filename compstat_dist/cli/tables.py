"""Tables named on the command line or in a job."""

import warnings
from pathlib import Path

import pandas as pd

from compstat_dist.errors import InputError


def read_table(path: Path) -> pd.DataFrame:
    """A comma-separated UTF-8 file with one header row."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)  # a row longer than the header
            return pd.read_csv(path, index_col=False)
    except OSError as error:
        raise InputError(f"Cannot read the table {path}: {error.strerror}.") from None
    except (ValueError, pd.errors.ParserWarning) as error:
        raise InputError(
            f"Cannot read {path} as comma-separated UTF-8 text with a header: {error}"
        ) from None
