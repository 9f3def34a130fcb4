"""From a page as it is stored to the opaque 8-bit one that the network takes."""

import numpy as np

#: The grays that a transparent page may be laid on, from 0 to 1, in the order that they are preferred.
_GROUNDS = (1.0, 0.0, 0.5)

#: Writing within this of its ground's gray may be too faint to be found.
_TOO_CLOSE = 0.2

#: White is the highest value, but at most twice the one that this share of the page is under: a few hot
#: pixels must not darken the rest.
_WHITE_SHARE = 0.999

#: Quantiles are taken from about this many pixels.
_SAMPLE_SIZE = 1 << 14

#: Bands are compared by their steps between pixels this far apart, less what noise could make.
_PROBE_STEP, _NOISE_STEP = 8, 12

#: A band replaces gray if its steps add up to this many times as much. Black text counts in both, so a
#: highlighter does not bring that about.
_FAR_BETTER = 4

#: Added to the steps of gray, so that a few colored specks do not decide.
_LEAST_STEPS = 200

#: The weights of red, green and blue in gray.
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def ground_for(pixels: np.ndarray, white: float) -> float:
    """The value that hides the least of what borders on transparency. The last channel is the opacity."""
    opacity = pixels[..., -1]
    rim = np.zeros(opacity.shape, bool)
    for axis in range(2):
        along, marked = opacity.swapaxes(0, axis), rim.swapaxes(0, axis)
        marked[1:] |= along[1:] > along[:-1]
        marked[:-1] |= along[:-1] > along[1:]
    grays = pixels[rim][:, :-1].mean(axis=1) / white
    return white * min(_GROUNDS, key=lambda ground: np.count_nonzero(abs(grays - ground) < _TOO_CLOSE))


def laid_on(pixels: np.ndarray, ground: np.ndarray, white: float) -> np.ndarray:
    """The bands of `pixels` as they look over `ground`."""
    bands, opacity = pixels[..., :-1], pixels[..., -1:]
    if opacity.min() >= white:
        return bands
    seen = ground + (bands - ground) * (opacity / np.float32(white))
    return (seen if pixels.dtype.kind == "f" else seen.round()).astype(pixels.dtype)


def as_bytes(pixels: np.ndarray, valid: np.ndarray | None) -> np.ndarray:
    """The page in uint8. Pixels that are not `valid` get the usual color, which is the paper's."""
    if valid is not None:
        usual = np.quantile(_thinned(pixels[valid]), 0.5, axis=0, method="lower")
        pixels = np.where(valid[..., None], pixels, usual)
    if pixels.dtype == np.uint8:
        return pixels
    black = min(0.0, float(pixels.min()))
    span = float(pixels.max()) - black
    most = float(np.quantile(_thinned(pixels.reshape(-1)), _WHITE_SHARE, method="lower")) - black
    scaled = pixels.astype(np.promote_types(pixels.dtype, np.float32))
    scaled -= black
    scaled *= 255 / (min(span, 2 * most) or span or 1)
    return scaled.round(out=scaled).clip(0, 255, out=scaled).astype(np.uint8)


def _thinned(items: np.ndarray) -> np.ndarray:
    """About `_SAMPLE_SIZE` of the items. The step is odd, so that it seldom follows a column."""
    return items[:: len(items) // _SAMPLE_SIZE | 1]


def telling_bands(page: np.ndarray) -> np.ndarray:
    """The uint8 page, or just one of its bands if that shows the writing far better than gray does."""
    if page.shape[-1] == 1:
        return page
    steps = np.diff(page[::_PROBE_STEP, ::_PROBE_STEP].astype(np.float32), axis=1).reshape(-1, 3)
    *bands, gray = (np.sum(np.maximum(abs(each) - _NOISE_STEP, 0)) for each in (*steps.T, steps @ _LUMA))
    return page[..., np.argmax(bands), None] if max(bands) > _FAR_BETTER * (gray + _LEAST_STEPS) else page
