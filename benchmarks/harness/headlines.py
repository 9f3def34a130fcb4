"""The figures that the benchmark page shows, of all that are measured."""

from typing import NamedTuple


class Headline(NamedTuple):
    """One line of the page.

    Attributes:
        area, work, speed: where the ratio of speeds is, by the start of its measure's name.
        score, quality: what to call the quality, and the start of its measure's name.
        quality_work: where that is, if not in `work`.
    """

    job: str
    data: str
    area: str
    work: str
    score: str = ""
    quality: str = ""
    quality_work: str = ""
    speed: str = "times as fast"


def _kmeans(job: str, data: str, work: str, area: str = "kmeans", peer: str = "faiss") -> Headline:
    error, speed = f"squared error, over that of {peer}", f"times as fast as {peer}"
    return Headline(f"k-means, {job}; {peer}", data, area, work, "error", error, speed=speed)


_KODAK = "Kodak, tuned on"

HEADLINES = [
    _kmeans("K=8, 0.4 MP", _KODAK, "Kodak photos, K=8", peer="scikit-learn"),
    _kmeans("K=8, 0.4 MP", "BSDS, held out", "BSDS photos of 0.4 MP, K=8"),
    _kmeans("K=64, 0.4 MP", "BSDS, held out", "BSDS photos of 0.4 MP, K=64"),
    _kmeans("K=8, 64x64", "BSDS, held out", "BSDS photos of 64x64, K=8"),
    _kmeans("K=8, 12 to 20 MP", "3 photos, tuned on", "10 to 20 MP, K=8"),
    _kmeans("K=10, 4 MP of 12 bands", "made from a scene", "2048x2048x12 uint16, K=10", "rasters"),
    _kmeans("K=8, small cubes of 200 bands", "2 cubes, tuned on", "Cubes of 156 and 200 bands, K=8"),
    _kmeans("K=64, 1 MP of 64 bands", "generated, tuned on", "1 MP of 64 float bands, K=64"),
    Headline(
        "Gaussian mixture; scikit-learn", _KODAK, "methods", "Kodak photos, full GMM", "likelihood", "mean"
    ),
    Headline(
        "Fuzzy c-means; scikit-fuzzy", _KODAK, "methods", "Kodak photos, fuzzy c-means", "objective", "obj"
    ),
    Headline("Mean shift; scikit-learn", _KODAK, "methods", "Kodak photos, mean shift"),
    Headline(
        "Otsu's threshold, 12 to 20 MP; OpenCV",
        "3 photos, tuned on",
        "methods",
        "Large gray photos, Otsu's threshold",
    ),
    Headline("Automatic K; one scikit-learn fit", "BSDS, held out", "choosing", "Automatic K on BSDS val"),
    Headline(
        "Texture; scikit-image", "Outex, half tuned on", "texture", "Outex, K=5", "accuracy", "accuracy"
    ),
    Headline(
        "Classes from scribbles; scikit-image",
        "Outex, half tuned on",
        "examples",
        "Scribbles on Outex",
        "accuracy",
        "accuracy",
    ),
    Headline(
        "Uneven light in MRI; N4",
        "a generated field, on a brain that was tuned on",
        "flatten",
        "MNI, field of 0.8 to 1.2",
        "Dice",
        "Dice of gray",
    ),
    Headline(
        "Counting nuclei; scikit-image", "10 images, one tuned on", "objects", "Nuclei, held back", "F1", "F1"
    ),
    Headline(
        "Regions; Felzenszwalb",
        "BSDS, held out",
        "regions",
        "BSDS, time",
        "covering",
        "covering",
        "BSDS, quality",
    ),
    Headline(
        "A GIF from video; gifski", "tuned on", "clips", "Street scenes, 250 frames", "SSIMULACRA2", "SSIM"
    ),
    Headline(
        "256 colors, a folder of photos; pngquant",
        "Kodak, partly tuned on",
        "quantize",
        "The command, 100 Kodak-size PNG files",
        "SSIMULACRA2",
        "SSIM",
        "Kodak, 256 colors",
    ),
    Headline("A palette; colorthief", _KODAK, "palette", "Kodak PNG files", "error", "squared error"),
]
