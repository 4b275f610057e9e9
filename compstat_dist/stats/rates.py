"""Progress in words."""


def describe_progress(
    done: int, total: int, unit: str, rate: float | None = None, seconds_left: float | None = None
) -> str:
    """
    >>> describe_progress(1500, 9000, "draws", 100.0, 75.0)
    '1,500 of 9,000 draws, 100/s, 0:01:15 left'
    """
    text = f"{done:,} of {total:,} {unit}"
    if rate is None or seconds_left is None:
        return text
    minutes, seconds = divmod(round(seconds_left), 60)
    speed = f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"
    return f"{text}, {speed}/s, {minutes // 60}:{minutes % 60:02}:{seconds:02} left"
