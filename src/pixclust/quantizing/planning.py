"""From a survey and the options to the palette that pictures are mapped to."""

import bisect
import math
import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pixclust.cluster.arranging import nearest_of
from pixclust.cluster.kmeans import KMeans
from pixclust.color.display import darkest_first
from pixclust.errors import DataError, PixclustWarning
from pixclust.limits import MAX_COLORS
from pixclust.pipeline.pictures import CLEAR, OPAQUE, among, distinct, hardened, packed, unpacked
from pixclust.quantizing.census import Counts, places_among
from pixclust.quantizing.dithering.step import Entries
from pixclust.quantizing.fidelity import recolored
from pixclust.quantizing.fitting import assigned, fit_colors, is_quick_to_fit
from pixclust.quantizing.mapping import Mapper, matches
from pixclust.quantizing.options import DEFAULT_STRENGTH, FEW_COLORS, MANY_COLORS, Options
from pixclust.quantizing.space import PaletteSpace
from pixclust.quantizing.subset import best_entries
from pixclust.quantizing.survey import Survey
from pixclust.quantizing.tones import fitted_tones
from pixclust.summary.points import Points, Summary
from pixclust.summary.sample import Sample

#: The error allowed within the summary's cells, as a fraction of the palette's.
_CELL_TOLERANCE = 0.1

#: For a photo in many colors, there are about this number of cells. More take longer and gain nothing.
_N_CELLS = 6000
#: Their width is found by counting those of this width. Their number falls about as the square of it.
_PROBE_WIDTH = 0.015

#: When choosing among given entries, cells are no finer than for this K, which bounds the table of costs.
_SUBSET_CLASSES = 32

#: A fitted palette larger than this holds pure black and white if the picture has them, as markers and keys
#: depend on those. A smaller one cannot spare two entries.
_EXTREMES_ABOVE = 16

#: A given or restricted palette may have nothing like a flat area's color. Such an area is left undithered
#: only if an entry lies within this distance times (1 - strength).
_CLEAN_REACH = 0.15

#: A given palette with less than this multiple of the error of k-means suits the picture, and may have been
#: made from it. Its tones are left alone.
_FOREIGN_ERROR = 1.6

#: With few colors, grain shows most in smooth areas, whose extra weight is then multiplied by this.
_FEW_COLORS_SMOOTH = 5
#: That falls to 0 as solid colors come to cover this fraction, since text then needs the entries more.
_GRAPHIC_COVER = 0.25

#: Quality goes by the error on edges, times their share of the picture to this power, if that
#: is more than the error of all pixels. In the latter the power is 0.5, which hides a thin fringe.
_EDGE_POWER = 0.22

#: An icon in many colors is not dithered if its root mean square error is below this, as no bands then show.
_ICON_ERROR = 0.009

#: Errors are measured on about this many colors of a sample.
_MEASURED_COLORS = 3000

#: The root mean square error (black to white is 1) at which quality is 50, and how fast it falls there.
_HALF_QUALITY_ERROR = 0.029
_QUALITY_SLOPE = 1.6

#: The highest quality of a result in which any pixel differs from its file.
_BEST_LOSSY = 99.9


class MissedQualityWarning(PixclustWarning):
    """The largest palette that was allowed stays below the quality that was asked for."""


class Plan(NamedTuple):
    """A palette, and how pixels get there.

    Attributes:
        palette: (K, 4) uint8.
        quality: from 0 to 100, which means that no pixel differs from its file.
        fits: the palette holds every 8-bit color that was surveyed.
        profile: the ICC profile of the palette; None is sRGB.
        shown: the palette in sRGB.
    """

    palette: np.ndarray
    mapper: Mapper
    quality: float
    fits: bool
    profile: bytes | None
    shown: np.ndarray


def make_plan(survey: Survey, options: Options, name: str, profile: bytes | None = None) -> Plan:
    """Choose the palette for the pictures that were surveyed, which messages call `name`.

    `profile` is that of the surveyed colors.
    """
    keep = options.keep
    options = replace(options, keep=recolored(keep, None, profile))
    planner = _Planner(survey, options, name)
    most, wanted, loss = options.colors, options.quality, survey.loss
    if most is not None and wanted is not None:
        counts = range(min(most, max(2, planner.fewest)), most)
        # If the loss alone misses the aim, more colors than the picture has would not help.
        aim = min(wanted, _quality(loss))
        most = counts.start + bisect.bisect_left(counts, aim, key=lambda k: planner.attempt(k).quality)
    palette, error, quality = planner.attempt(most)
    if planner.is_cut:  # Cutting alpha was asked for, and no palette could mend it, so it is not an error.
        quality = min(quality, _BEST_LOSSY)
    if options.insists and wanted is not None and quality < wanted:
        message = f"With {len(palette)} colors, {name} reaches quality {int(quality)}, not {wanted:g}."
        warnings.warn(message, MissedQualityWarning, stacklevel=2)
    dither = options.dither if error and not (error < _ICON_ERROR and planner.is_crisp(most)) else "none"
    colors, solids = packed(palette), planner.solids
    is_fitted = options.keeps_gamut and not len(keep)
    tones = fitted_tones(planner.visible, palette) if planner.cannot_span(len(palette), error) else None
    solids = tones.applied(solids) if tones else solids
    if len(solids) and not is_fitted:
        points = Points(planner.space.values(solids), np.ones(len(solids)))
        solids = solids[
            assigned(points, colors, planner.space)[1] < (_CLEAN_REACH * (1 - options.strength)) ** 2
        ]
    # Only in a freely fitted palette does the error tell how the entries are spaced.
    mapper = Mapper.of(
        colors,
        planner.space,
        dither,
        options.strength,
        solids,
        error * is_fitted,
        options.palette is not None,
        planner.survey.graphic,
    )
    shown = recolored(palette, profile, None)
    for asked, stored in zip(keep, packed(options.keep), strict=True):
        if profile:  # The round trip through 8 bits of another gamut may miss by a few levels.
            shown[colors == stored] = asked
    fits = not error and not planner.is_cut
    return Plan(palette, replace(mapper, tones=tones), quality, fits, profile, shown)


def _quality(error: float) -> float:
    return min(_BEST_LOSSY, 100 / (1 + (error / _HALF_QUALITY_ERROR) ** _QUALITY_SLOPE)) if error else 100.0


class _Attempt(NamedTuple):
    """A palette, its root mean square error, which is 0 only if no pixel changes, and its quality."""

    palette: np.ndarray
    error: float
    quality: float


class _Planner:
    """Tries palettes of any size. `pinned` colors must be in each, and `fewest` entries are needed.

    `is_cut` says that translucent pixels are made opaque or transparent, as was asked for.
    """

    def __init__(self, survey: Survey, options: Options, name: str) -> None:
        self.survey, self.options, self.name = survey, options, name
        self.visible, self.solids = survey.visible, survey.solids
        translucent = self.visible.colors[self.visible.colors < OPAQUE]
        self.is_cut = bool(options.levels[3] == 1 and len(translucent))
        if self.is_cut:
            self.survey = survey.hardened()
            self.visible, self.solids = self.survey.visible, self.survey.solids
        self.pinned, self.given = distinct(packed(options.keep)), options.palette
        if self.given is not None:
            self.given = np.concatenate([self.given, unpacked(np.setdiff1d(self.pinned, packed(self.given)))])
        is_hard = options.levels[3] == 1 or (
            self.given is not None and np.isin(self.given[:, 3], (0, 255)).all()
        )
        if survey.has_clear or (is_hard and not hardened(translucent).all()):
            self.pinned = distinct(self.pinned, np.array([CLEAR]))
            if self.given is not None and self.given[:, 3].all():
                self.given = np.concatenate([self.given, np.zeros((1, 4), np.uint8)])
        others = self.pinned if self.given is None else packed(self.given)
        self.space = PaletteSpace.named(options.space, bool(len(translucent) or (others < OPAQUE).any()))
        needs_opaque = (self.visible.colors >= OPAQUE).any() and not (self.pinned >= OPAQUE).any()
        self._summaries: dict[bool, Summary | None] = {}
        self._made: dict[int, Points] = {}
        self.fewest = len(self.pinned) + bool(needs_opaque)

    def attempt(self, k: int | None) -> _Attempt:
        """A palette of at most `k` entries, or all that was given."""
        n_needed = self.fewest if k or self.given is None else len(self.given)
        if n_needed > (k or MAX_COLORS):
            raise DataError(
                f"{self.name} needs {n_needed} entries, for the colors that were asked for and for any "
                f"transparency, but the palette has room for {k or MAX_COLORS}."
            )
        if self.given is None:
            palette = self._fitted(k or MAX_COLORS)
        elif k is None or k >= len(self.given):
            palette = self.given
        else:
            points = self._points(min(k, _SUBSET_CLASSES))
            palette = self.given[best_entries(points, packed(self.given), k, self.pinned, self.space)]
        error, seen = self._errors(packed(palette))
        return _Attempt(palette, error, _quality(math.hypot(seen, self.survey.loss)))

    def is_crisp(self, k: int | None) -> bool:
        """Whether this is an icon in many colors, whose details dithering would only blur."""
        options = self.options
        is_usual = options.dither == "diffusion" and options.strength <= DEFAULT_STRENGTH
        return (k or 0) > MANY_COLORS and self.survey.is_icon and is_usual and options.is_free

    def cannot_span(self, k: int, error: float) -> bool:
        """Whether the tones of a photo are to be fitted to `k` given entries, which leave this `error`."""
        options = self.options
        if self.given is None or not options.fit_tones or options.dither == "none" or not error:
            return False
        if options.space == "raw" or not self.survey.is_continuous:
            return False
        points = self._points(k)
        centers = KMeans(max_iter=4, refine=False).fit(points, min(k, _SUBSET_CLASSES), 0).fit.centers
        least = np.average(nearest_of(points, centers.astype(np.float32))[1], weights=points.weights)
        return error > _FOREIGN_ERROR * math.sqrt(least)

    def _fitted(self, k: int) -> np.ndarray:
        colors, exact = self.survey.census.counts.colors, self.survey.census.exact
        fits = exact and len(colors) <= k and len(colors := distinct(colors, self.pinned)) <= k
        if not fits or (self.options.rounded(unpacked(colors) / 255) != unpacked(colors)).any():
            # An animation needs a transparent entry for the pixels that stay as they were.
            spare = self.survey.animated and k == MAX_COLORS > self.fewest and CLEAR not in self.pinned
            extremes = np.array(sorted(self.survey.extremes - set(self.pinned.tolist())), np.uint32)
            if k <= _EXTREMES_ABOVE or k - spare < len(self.pinned) + len(extremes):
                extremes = extremes[:0]
            colors = fit_colors(
                self._points(k),
                self.solids,
                k - spare,
                self.pinned,
                extremes,
                self.space,
                replace(self.options, strength=0) if self.is_crisp(k) else self.options,
                self.survey,
            )
        palette = unpacked(colors)
        palette = palette[darkest_first(palette[:, :3], 255)]
        # PNG then lists opacities for the first few entries only.
        return palette[palette[:, 3].argsort(kind="stable")]

    def _rest(self, is_few: bool) -> Counts:
        """All but the solid colors, with more weight where errors show most."""
        rest = self.visible
        if self.options.space != "raw" and self.given is None:
            boost = _FEW_COLORS_SMOOTH * max(0, 1 - self.survey.solid_cover / _GRAPHIC_COVER)
            rest = self.survey.emphasized(boost if is_few else 1)
        return rest.take(places_among(rest.colors, self.solids) < 0) if len(self.solids) else rest

    def _summary(self, is_few: bool) -> Summary | None:
        if is_few not in self._summaries:
            colors, weights = self._rest(is_few)
            sample = Sample(unpacked(colors), weights, colors)
            self._summaries[is_few] = Summary(sample, self.space) if len(colors) else None
        return self._summaries[is_few]

    def _points(self, k: int) -> Points:
        """Cells fine enough for `k` entries, and after them the solid colors."""
        if k not in self._made:
            self._made = {k: self._make_points(k)}
        return self._made[k]

    def _make_points(self, k: int) -> Points:
        cells = self._cells(k)
        if not len(self.solids):
            return cells
        weights = [max(1, self.visible.weights[self.visible.colors == solid].sum()) for solid in self.solids]
        values = np.concatenate([cells.values, self.space.values(self.solids)])
        return replace(cells, values=values, weights=np.concatenate([cells.weights, weights]))

    def _cells(self, k: int) -> Points:
        survey = self.survey
        is_quick = is_quick_to_fit(k, self.space, survey)
        if is_quick and survey.census.exact and len(self.visible.colors) <= _N_CELLS:
            colors, weights = self._rest(is_few=False)
            return Points(self.space.values(colors), weights)
        if not (summary := self._summary(k <= FEW_COLORS)):
            return Points(np.zeros((0, self.space.n_dims), np.float32), np.zeros(0))
        if not is_quick or survey.is_icon:
            return summary.points(k, _CELL_TOLERANCE)
        if len(summary.sample.weights) <= _N_CELLS:
            return summary.cells(0)
        width = _PROBE_WIDTH * math.sqrt(len(summary.cells(_PROBE_WIDTH)) / _N_CELLS)
        return replace(summary.cells(width), rough=True)

    def _errors(self, colors: np.ndarray) -> tuple[float, float]:
        """The root mean square distance to the nearest color; and a part of that on edges, if larger."""
        visible = self.visible
        may_fit = self.survey.census.exact and len(visible.colors) <= len(colors)
        if may_fit and among(visible.colors, colors).all():
            return 0.0, 0.0
        entries, edges = Entries.of(colors, self.space, 0), self.survey.edges
        error = max(self._distance(visible, entries), 1e-6)
        if not len(edges.colors):
            return error, error
        share = float(edges.weights.sum() / visible.weights.sum())
        return error, max(error, self._distance(edges, entries) * share**_EDGE_POWER)

    def _distance(self, pixels: Counts, entries: Entries) -> float:
        if not self.survey.census.exact:
            pixels = pixels.take(np.arange(0, len(pixels.colors), 1 + len(pixels.colors) // _MEASURED_COLORS))
        return math.sqrt((matches(pixels.colors, entries)[1] * pixels.weights).sum() / pixels.weights.sum())
