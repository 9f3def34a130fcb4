# %% [markdown]
# # Clustering pixels, in pictures
#
# Run `python examples/tutorial.py` to save the figures in `tutorial-figures/`, or step through the cells in
# an editor that knows `# %%`. It needs the `plot` extra, and the working directory may be anywhere.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import pixclust
from pixclust import GMM, KMeans, plot

PHOTO = Path(globals().get("__file__", "tutorial.py")).with_name("photo.jpg")
FIGURES = Path("tutorial-figures")
FIGURES.mkdir(exist_ok=True)
rng = np.random.default_rng(0)

# %% [markdown]
# ## 1. Binarizing, iteration by iteration
#
# Light rings with much noise lie on a dark ground with little. Both methods start from the same two poor
# centers. k-means moves each center to the mean of its pixels, and its threshold always lies halfway between
# them. EM also fits each class's spread and share, so its threshold ends near the narrow class, where it
# belongs.

# %%
y, x = np.mgrid[-90:90, -140:140]
rings = (np.hypot(x, y) // 12) % 4 == 1
gray = np.where(rings, rng.normal(150, 35, rings.shape), rng.normal(60, 9, rings.shape))
gray = gray.clip(0, 255).round().astype(np.uint8)

start = [190, 230]
for name, method in (("kmeans", KMeans(init=start)), ("em", GMM(init=start))):
    seg = pixclust.segment(gray, k=2, method=method)
    last = len(seg.history) - 1
    figure, panels = plt.subplots(2, 4, figsize=(13, 5), layout="constrained")
    for (above, below), iteration in zip(panels.T, (0, last // 4, last // 2, last), strict=True):
        step = seg.at(iteration)
        wrong = np.mean(step.labels != rings)
        above.imshow(step.labels, cmap="gray", vmin=0, vmax=1)
        above.set(title=f"Iteration {iteration}: {wrong:.1%} wrong", xticks=[], yticks=[])
        plot.histogram(step, bins=64, ax=below)
        below.set_title("", loc="left")
    plot.save(figure, FIGURES / f"1-binarize-{name}.png")
    print(f"{name}: {wrong:.2%} of the pixels are wrong after {last} iterations")

# %% [markdown]
# `pixclust.binarize(gray, method="gmm")` does the same from a good start, and gives the threshold.
#
# ## 2. Two and four classes in a photo
#
# Each pixel is a point in a color space, and each class is the points nearest one center. Classes know
# nothing of objects: with two, the photo splits into dark and light; with four, the saucer and the rim of the
# cup get colors of their own.

# %%
for k in (2, 4):
    seg = pixclust.segment(PHOTO, k=k)
    plot.save(plot.summary(seg), FIGURES / f"2-photo-{k}.png")
    plot.save(plot.scatter(seg), FIGURES / f"2-photo-{k}-scatter.png")

# %% [markdown]
# ## 3. Where k-means fails
#
# Each of these images has two bands, so a scatter shows all that the method sees.
#
# | Trouble | Why | Remedy |
# |---|---|---|
# | Long clusters | k-means takes every cluster to be round | a Gaussian mixture fits their shapes |
# | Outliers | a few far pixels cost more than joining two clusters | `trim` leaves them out of the fit |
# | A bad start | centers move only downhill | the default start, with its escape from local minima |


# %%
def clouds(centers, spread):
    """An image of two bands, with ten rows of pixels around each center."""
    return np.concatenate([rng.normal(center, spread, (10, 100, 2)) for center in centers])


long = clouds([(0, 0), (0, 7)], (5.5, 0.7))
with_outliers = clouds([(0, 0), (8, 0)], 1)
with_outliers[:, :4] = rng.normal((30, 22), 5, (20, 4, 2))
four = clouds([(0, 0), (10, 0), (0, 10), (10, 10)], 1)
bad_start = KMeans(init=[(-1, 0), (1, 0), (10, 0), (5, 10)])

cases = [
    ("Long clusters", long, 2, KMeans(), "GMM()", GMM()),
    ("Outliers", with_outliers, 2, KMeans(), "KMeans(trim=0.05)", KMeans(trim=0.05)),
    ("A bad start", four, 4, bad_start, "KMeans()", KMeans()),
]
figure, panels = plt.subplots(2, 3, figsize=(13, 7), layout="constrained")
for column, (trouble, image, k, failing, remedy, mending) in zip(panels.T, cases, strict=True):
    for ax, title, method in zip(column, (trouble, f"Remedy: {remedy}"), (failing, mending), strict=True):
        seg = pixclust.segment(image, k=k, method=method)
        plot.scatter(seg, ax=ax)
        ax.set_title(title, loc="left")
        ax.set_aspect("equal")
        # The truth is in the rows: a cloud is found if nearly all of it has a class that no other has.
        votes = [np.bincount(cloud.ravel(), minlength=k) for cloud in np.split(seg.labels, k)]
        mostly = [each.argmax() for each in votes]
        found = sum(each.max() > 0.95 * each.sum() and mostly.count(each.argmax()) == 1 for each in votes)
        print(f"{title}: found {found} of {k} clusters")
plot.save(figure, FIGURES / "3-failures.png")

# %% [markdown]
# To try all this with sliders, run `pixclust explore examples/photo.jpg`, or `pixclust.explore(PHOTO)` in a
# notebook.
