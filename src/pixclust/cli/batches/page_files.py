"""One PNG for each page of an input, since a PNG of several would play as an animation."""

from dataclasses import replace

from pixclust.cli.batches.job import Job
from pixclust.cli.batches.naming import is_plainly_a_folder
from pixclust.image.image import Image
from pixclust.image.selection import take_page
from pixclust.io.files.atomic import Target
from pixclust.io.writing import Kind

#: Page numbers have at least this many digits, so that the files sort in order.
_LEAST_DIGITS = 3


def claim_page_files(job: Job, image: Image, kind: Kind) -> list[Target]:
    """Claim STEM-001.png and so on, if `image` has pages, PNG is asked for and no one file is named."""
    output = job.naming.output
    is_one_file = output is not None and not job.naming.several and not is_plainly_a_folder(output)
    if not image.frames or image.timing or job.format != "png" or is_one_file:
        return []
    stem, n_pages = job.input.stem, image.shape[0]
    digits, targets = max(_LEAST_DIGITS, len(str(n_pages))), []
    for number in range(1, n_pages + 1):
        page = replace(job, input=job.input._replace(stem=stem.with_name(f"{stem.name}-{number:0{digits}}")))
        targets.append(page.image_output(take_page(image, number), kind))
        job.saved_as = job.saved_as or page.saved_as
    return targets
