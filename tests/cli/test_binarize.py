import numpy as np
import pytest
from PIL import Image

import pixclust


@pytest.mark.parametrize("flags", [(), ("--document",)])
def test_the_command_saves_one_bit_and_reports_the_threshold(cli, flags):
    [record] = cli("binarize", "photo.jpg", "--json", "--method", "fcm", *flags).records
    expected = pixclust.binarize("photo.jpg", method="fcm", document=bool(flags))
    assert (record["output"], record["threshold"]) == ("photo.binary.png", expected.threshold)
    with Image.open("photo.binary.png") as saved:
        assert saved.mode == "1"
        np.testing.assert_array_equal(saved, expected.labels)


def test_a_blank_page_is_said_to_be_all_light(cli):
    Image.new("L", (40, 40), 240).save("blank.png")
    assert "all light" in cli("binarize", "blank.png").out


@pytest.mark.parametrize("flags", [("--method", "meanshift"), ("--covariance", "diag"), ("-o", "out.jpg")])
def test_what_cannot_apply_is_wrong_usage(cli, folder, flags):
    assert cli("binarize", "photo.jpg", *flags).status == 2
    assert len(list(folder.iterdir())) == 1


def test_the_remedy_for_a_jpeg_works(cli):
    assert "--render" in cli("binarize", "photo.jpg", "-o", "out.jpg").err
    assert cli("binarize", "photo.jpg", "-o", "out.jpg", "--render").status == 0
    with Image.open("out.jpg") as saved:
        assert saved.mode == "L"


def test_pages_get_a_png_each_in_a_folder(cli, folder):
    with Image.open("photo.jpg") as photo:
        pages = [photo.convert("L"), photo.convert("L").crop((0, 0, 30, 20))]
    pages[0].save("book.tif", save_all=True, append_images=pages[1:], dpi=(200, 200))
    command = "binarize", "book.tif", "--document", "-o", "clean/", "--format", "png"
    assert cli(*command).status == 0
    assert sorted(path.name for path in (folder / "clean").iterdir()) == ["book-001.png", "book-002.png"]
    for number, page in enumerate(pages, 1):
        with Image.open(f"clean/book-00{number}.png") as saved:
            assert (saved.mode, saved.info["dpi"]) == ("1", pytest.approx((200, 200), abs=0.02))
            np.testing.assert_array_equal(saved, pixclust.binarize(page, document=True).labels)
    assert "exists" in cli(*command).err
