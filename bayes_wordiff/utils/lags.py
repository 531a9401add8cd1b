"""The lags that curves, checks and forecasts use at each time step, in steps."""

BOX_LENGTHS = {
    "hour": (1, 6, 24, 168),
    "day": (1, 7, 30, 365),
    "week": (1, 4, 13, 52),
    "month": (1, 3, 12, 60),
    "year": (1, 3, 10, 50),
}
"""One step, and three longer calendar intervals."""

HORIZONS = {time_step: (lengths[0], *lengths[2:]) for time_step, lengths in BOX_LENGTHS.items()}
"""One step, a medium lag and a long one."""
