"""Whether this code is running for one item of many, as in `for_each`."""

from contextvars import ContextVar

import numpy as np

item_stream: ContextVar[np.random.Generator | None] = ContextVar("item_stream", default=None)
