"""What items and their quantities are called."""

from compstat_dist.models.labels import Label


def name_of(dimension: str, label: Label, replicate: int | None = None) -> str:
    """
    >>> name_of("gene", "BRCA1", 7)
    "gene 'BRCA1', replicate 7"
    """
    return f"{dimension} {label!r}" + ("" if replicate is None else f", replicate {replicate}")


def statistic_tested_by(quantity: str) -> str | None:
    """The row of a test's summary whose p-value is in that row, if it holds one.

    >>> statistic_tested_by("pvalue[2]"), statistic_tested_by("mu")
    ('statistic[2]', None)
    """
    name, bracket, rest = quantity.partition("[")
    return f"statistic{bracket}{rest}" if name == "pvalue" else None
