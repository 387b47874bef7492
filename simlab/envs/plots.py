"""How a task describes the signals that its replay plots."""

from simlab.validation import StrictModel


class Plot(StrictModel):
    """A chart in a replay, with its `title` and the `unit` of its values."""

    signal: str
    """The name of an array in the trace, of shape (frames, series)."""
    title: str
    unit: str
    limit: float | None = None
    """A level to mark, such as a tolerance."""
    series: tuple[str, ...] = ()
    """A name for each column, where there are several."""
