"""How a batch of series lies in the rows of one matrix."""

from dataclasses import dataclass

from skts2vec.data.arrays import Array

PAST, CENTRE, FUTURE = range(3)

Tap = tuple[int, slice, slice]  # side, the rows written, the rows read


@dataclass(frozen=True)
class Layout:
    """Time-major rows: row `t * batch + b` is timestamp `t` of series `b`.

    A dilated tap is then a contiguous slice of rows, so a convolution needs no copy.
    Segments follow one another and never see each other.
    """

    batch: int
    segments: tuple[int, ...]  # timestamps in each
    before: int = 0  # leading timestamps that serve as context only
    after: int = 0  # trailing ones
    valid: Array | None = None  # (rows, 1): 0 where a row is padding

    @property
    def kept(self) -> slice:
        """The rows whose output is wanted."""
        return slice(self.before * self.batch, (sum(self.segments) - self.after) * self.batch)

    def taps(self, dilation: int) -> list[Tap]:
        """List the side taps that meet data. The others only meet zero padding."""
        taps = []
        start, shift = 0, dilation * self.batch
        for length in self.segments:
            stop = start + length * self.batch
            if dilation < length:
                early, late = slice(start, stop - shift), slice(start + shift, stop)
                taps += [(PAST, late, early), (FUTURE, early, late)]
            start = stop
        return taps
