"""Print the codebook of color search: `python tools/make_codebook.py > src/pixclust/search/codebook-1.txt`.

It is k-means in Lab on the sRGB cube, and so comes from no picture. Every index depends on it: another
codebook needs another file, and a new version of the index format.
"""

import numpy as np

from pixclust import KMeans
from pixclust.color.names import hex_code
from pixclust.color.spaces import Space
from pixclust.image.blocks import to_working
from pixclust.pipeline.fitting import fit_summary
from pixclust.summary.points import Summary
from pixclust.summary.sample import Sample

N_COLORS = 256

#: Photos are mostly muted, so those colors get finer cells: one of this chroma weighs 1/16 of a gray.
CHROMA_SCALE = 40


def main() -> None:
    lab = Space.for_pictures("lab", 3, np.uint8)
    cube = 5 * np.indices((52, 52, 52), np.uint8).reshape(3, -1).T.copy()
    weights = (1 + np.hypot(*to_working(cube, lab)[:, 1:].T) / CHROMA_SCALE) ** -4
    summary = Summary(Sample(cube, weights / weights.min(), np.arange(len(cube))), lab)
    centers = fit_summary(summary, KMeans(), N_COLORS, exact=False, seed=0).fit.centers
    for color in lab.to_image(centers[centers[:, 0].argsort()]).round():
        print(hex_code(color))


if __name__ == "__main__":
    main()
