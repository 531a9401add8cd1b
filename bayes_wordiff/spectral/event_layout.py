"""The sizes of the tables for which the event sampler is compiled.

This module imports nothing from the package, so that a change elsewhere does not invalidate the compiled code.
"""

import numpy as np

ONSET_INDEX, SHORT_LENGTH = 8, 128
"""The first ONSET_INDEX entries of a shape precede the day of its event. Only power laws outlast SHORT_LENGTH."""

BURST_SHAPE_COUNT, AMPLITUDE_COUNT = 20, 8
TYPICAL_ROW, SLOW_ROW = 0, 1
BURST_CLASS_COUNT = BURST_SHAPE_COUNT * AMPLITUDE_COUNT
EVENT_SHAPE_COUNT = BURST_SHAPE_COUNT + 2
CLASS_COUNT = EVENT_SHAPE_COUNT * AMPLITUDE_COUNT
"""A class index is AMPLITUDE_COUNT times a row of `build_event_shapes`, plus the index of the amplitude's prior."""

AVERAGE_DECAYS = np.array([0, 0.45, 0.75, 0.9, 0.965, 0.988, 0.996, 0.999])
"""The factor by which the weights of each of the whitening filter's averages fall per day."""
