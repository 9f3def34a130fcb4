"""A change of the order and the units of bands, which comes before a working space."""

from typing import NamedTuple

import numpy as np

#: A 64-bit integer without these low bits has at most 53 others, which a float64 holds exactly.
_LOW_BITS = 0x7FF


class BandMap(NamedTuple):
    """Band i of the result is `(pixel[order[i]] - origin[i]) * gain[i]`.

    It lets a model read a file whose bands are stored in another way, and it brings values that float64
    cannot square or tell apart, such as 1e200 or 2**60 + 1, into a range where it can.
    """

    order: tuple[int, ...]
    origin: tuple[float, ...]
    gain: tuple[float, ...]

    @classmethod
    def of(cls, order: np.ndarray, origin: np.ndarray, gain: np.ndarray) -> "BandMap":
        return cls(tuple(order.tolist()), tuple(origin.tolist()), tuple(gain.tolist()))

    @property
    def reorders(self) -> bool:
        return self.order != tuple(range(len(self.order)))

    @property
    def rescales(self) -> bool:
        return any(self.origin) or set(self.gain) != {1}

    def forward(self, pixels: np.ndarray) -> np.ndarray:
        """The float64 result for (..., channels) pixels."""
        pixels = pixels[..., list(self.order)]
        with np.errstate(over="ignore", invalid="ignore"):  # Only in pixels that are left out.
            if pixels.dtype.kind in "iu" and pixels.itemsize == 8:
                low = pixels & _LOW_BITS
                return ((pixels - low) - np.array(self.origin) + low) * self.gain
            return (pixels - np.array(self.origin)) * self.gain

    def backward(self, values: np.ndarray) -> np.ndarray:
        """The (..., bands) pixels that give these values."""
        return (values / self.gain + self.origin)[..., np.argsort(self.order)]

    def then(self, second: "BandMap | None") -> "BandMap":
        """The one map that does this and then `second`."""
        if second is None:
            return self
        order, origin, gain = (np.take(part, second.order) for part in self)
        return BandMap.of(order, origin + np.divide(second.origin, gain), gain * second.gain)
