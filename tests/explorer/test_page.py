"""The page and the widget in Chromium."""

import base64
import io
import os
import queue
import threading
from pathlib import Path
from urllib.request import url2pathname

import numpy as np
import pytest
import tifffile
from explorer.browsing import downloaded, expect, screen, settled
from PIL import Image

import pixclust
from pixclust.explorer.launching import open_browser


def shares_on_screen(page, colors):
    """The share of the picture in each color. Scaling blends the pixels at the classes' edges."""
    pixels = screen(page)
    pixels = pixels[pixels[..., 3] == 255][::7, :3].astype(int)
    return np.bincount(abs(pixels[:, None] - colors).sum(axis=2).argmin(axis=1), minlength=len(colors)) / len(
        pixels
    )


def test_the_page_shows_downloads_and_copies_one_result(page):
    page.get_by_role("slider", name="Classes, K").fill("3")
    page.get_by_label("Method").select_option("gmm")
    page.get_by_label("Covariance").select_option("tied")
    seg = pixclust.segment("photo.jpg", 3, method=pixclust.GMM(covariance="tied"))
    expect(settled(page).locator(".legend span:last-child")).to_have_text(
        [f"{share:.1%}" for share in seg.shares]
    )
    assert shares_on_screen(page, seg.colors) == pytest.approx(seg.shares, abs=0.03)
    name, content = downloaded(page)
    assert name == "photo.classes.png"
    assert np.array_equal(Image.open(io.BytesIO(content)), seg.labels)
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    command = "pixclust segment photo.jpg -k 3 --method gmm:covariance=tied -o photo.classes.png --overwrite"
    assert page.evaluate("navigator.clipboard.readText()") == command


def test_the_browser_is_led_to_the_page_by_a_private_file(tab, server, tmp_path, monkeypatch):
    launched = queue.Queue()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("webbrowser.open", lambda address: launched.put(address) or True)
    launching = threading.Thread(target=open_browser, args=(server.url, server.visited))
    launching.start()
    address = launched.get(timeout=60)
    folder = Path(url2pathname(address.removeprefix("file://"))).parent
    assert server.url.split("/")[-2] not in address
    assert os.name != "posix" or folder.stat().st_mode & 0o077 == 0
    tab.goto(address)
    expect(tab).to_have_url(server.url)
    settled(tab)
    launching.join()
    assert not folder.exists()


def test_a_slow_old_answer_never_replaces_a_newer_one(page, server, monkeypatch):
    answer, release = server.session.answer, threading.Event()

    def slow_for_five(request, upload):
        if request["kind"] == "result" and request["settings"]["k"] == 5:
            release.wait(100)
        return answer(request, upload)

    monkeypatch.setattr(server.session, "answer", slow_for_five)
    for k in "567":
        page.get_by_role("slider", name="Classes, K").fill(k)
    expect(page.locator(".headline")).to_contain_text("7 classes")
    with page.expect_event("requestfinished"):
        release.set()
    assert np.asarray(Image.open(io.BytesIO(downloaded(page)[1]))).max() == 6
    expect(page.locator(".headline")).to_contain_text("7 classes")


def test_iterations_step_the_labels_and_the_charts_together(page):
    page.get_by_label("Start").select_option("random")
    seg = pixclust.segment("photo.jpg", 4, method=pixclust.KMeans(init="random"))
    charts = settled(page).locator(".scatter svg, .histogram svg")
    finished = charts.evaluate_all("charts => charts.map(chart => chart.innerHTML)")
    page.get_by_label("Iteration").fill("0")
    expect(page.locator("output")).to_have_text("The start")
    assert shares_on_screen(page, seg.at(0).colors) == pytest.approx(seg.at(0).shares, abs=0.04)
    assert not set(finished) & set(charts.evaluate_all("charts => charts.map(chart => chart.innerHTML)"))
    assert np.array_equal(Image.open(io.BytesIO(downloaded(page)[1])), seg.at(0).labels)
    expect(page.get_by_role("button", name="Copy")).to_be_disabled()

    page.get_by_label("Iteration").fill(str(len(seg.history) - 4))
    settled(page).get_by_role("button", name="Play").click()
    expect(page.locator("output")).to_have_text(f"Converged after {len(seg.history) - 1}")
    expect(page.get_by_role("button", name="Play")).to_be_visible()
    assert charts.evaluate_all("charts => charts.map(chart => chart.innerHTML)") == finished


def test_the_keyboard_alone_reaches_everything(page, photo):
    def tab_to(locator):
        for _ in range(30):
            page.keyboard.press("Tab")
            if locator.evaluate("node => node.matches(':focus')"):
                return
        pytest.fail(f"Tab never reaches {locator}")

    tab_to(page.get_by_role("slider", name="Classes, K"))
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".headline")).to_contain_text("3 classes")
    seg = pixclust.segment("photo.jpg", 3)

    tab_to(page.get_by_role("radio", name="Result"))
    page.keyboard.press("ArrowRight")
    left, right = (
        len(np.unique(half[200:260].copy().view("u4"))) for half in np.array_split(screen(page), 2, 1)
    )
    assert left > 3 * right

    tab_to(page.locator(".stage canvas"))
    for key in ("+", "Shift+ArrowRight"):
        page.keyboard.press(key)
    red, green, blue = photo[200, 301]
    expect(page.locator(".readout")).to_have_text(
        f"Class {seg.labels[200, 301]}x 301y 200R {red}G {green}B {blue}"
    )
    expect(page.locator(".scale")).to_contain_text("%")
    page.keyboard.press("0")

    tab_to(first := page.get_by_role("button", name="Class 0"))
    page.keyboard.press("Enter")
    expect(first).to_have_attribute("aria-pressed", "true")
    right = np.array_split(screen(page), 2, 1)[1][20:-20, 5:-20, :3].reshape(-1, 3)
    assert ((right == seg.colors[0]).all(axis=1) | (right.min(axis=1) > 200)).mean() > 0.9
    tab_to(page.get_by_role("slider", name="Iteration"))
    tab_to(page.get_by_role("button", name="Copy"))


def test_zooming_fetches_the_pixels_that_the_overview_skips(page):
    stripes = np.tile(np.array([0, 255], np.uint8), (1500, 1000))
    Image.fromarray(stripes).save("stripes.png")
    page.locator("input[type=file]").set_input_files("stripes.png")
    expect(page.locator(".headline")).to_contain_text("2 classes")
    page.get_by_role("button", name="Fit").click()
    for _ in range(2):
        page.get_by_label("Zoom in").click()
    page.wait_for_function("""() => {
      const row = document.querySelector(".stage canvas").getContext("2d").getImageData(99, 99, 6, 1);
      return row.data.filter((level) => level === 255).length > 9;
    }""")
    assert (screen(page)[..., 0] == 255).mean() == pytest.approx(0.5, abs=0.1)
    page.locator(".stage canvas").hover()
    expect(page.locator(".readout")).to_contain_text("gray")


def test_the_other_views(page):
    page.get_by_role("radio", name="Regions").check()
    expect(page.locator(".headline")).to_have_text(f"{pixclust.regions('photo.jpg').count} regions")
    page.get_by_role("radio", name="Binarize").check()
    expect(page.locator(".headline")).to_contain_text("2 classes")
    assert np.array_equal(Image.open(io.BytesIO(downloaded(page)[1])), pixclust.binarize("photo.jpg").labels)
    page.get_by_role("radio", name="Quantize").check()
    expect(page.locator(".legend button")).to_have_count(16)
    expect(page.locator(".size")).to_have_text(f"{len(downloaded(page)[1]) / 1000:.1f} kB")


def test_bad_files_keep_what_is_shown_and_names_stay_text(tab, server):
    server.session.most_upload = 10**6
    tab.goto(server.url)
    before, alert = screen(settled(tab)), tab.get_by_role("alert")
    for name, content, message in (
        ("<b>x.png", b"text", "<b>x.png is not an image"),
        ("big.png", bytes(10**6 + 1), "big.png is larger than the 1 MB"),
    ):
        tab.locator("input[type=file]").set_input_files({"name": name, "mimeType": "", "buffer": content})
        expect(alert).to_contain_text(message)
    tab.get_by_label("Dismiss").click()
    tab.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert np.array_equal(screen(tab), before)

    Image.open("photo.jpg").convert("L").reduce(4).save(gray := io.BytesIO(), "PNG")
    name = "<img src=x onerror=alert(1)>.png"
    drop = """([name, bytes]) => {
      const drop = new DataTransfer();
      drop.items.add(new File([new Uint8Array(bytes)], name));
      return drop;
    }"""
    tab.locator(".stage").dispatch_event(
        "drop", {"dataTransfer": tab.evaluate_handle(drop, [name, list(gray.getvalue())])}
    )
    expect(tab.locator(".name")).to_have_text(name)
    expect(tab.locator("img")).to_have_count(0)
    expect(alert).to_be_hidden()
    expect(tab.get_by_role("option", name="Chroma")).to_be_disabled()


def test_an_image_of_one_row_is_seen(page):
    Image.new("RGB", (3000, 1), "teal").save("row.png")
    page.locator("input[type=file]").set_input_files("row.png")
    expect(page.locator(".headline")).to_contain_text("1 class")
    assert (screen(page) == (0, 128, 128, 255)).all(axis=-1).any()


def test_what_was_left_out_is_said_until_the_next_result(page, photo):
    frames = np.stack([photo[::8, ::8], photo[::-8, ::8]]).astype(np.float32)
    frames[..., 1] = np.nan
    tifffile.imwrite("frames.tif", frames, photometric="minisblack", planarconfig="contig")
    page.locator("input[type=file]").set_input_files("frames.tif")
    expect(page.get_by_role("alert")).to_contain_text("frames.tif: left out band 2")
    settled(page).get_by_role("radio", name="Binarize").check()
    expect(page.get_by_role("alert")).to_be_hidden()


def test_dark_and_narrow(page):
    page.emulate_media(color_scheme="dark")
    expect(page.locator(".pixclust")).to_have_css("background-color", "rgb(27, 29, 34)")
    page.set_viewport_size({"width": 340, "height": 700})
    boxes = (
        "all => all.map(node => node.getBoundingClientRect()).filter(box => box.left < 0 || box.right > 340)"
    )
    assert page.locator("button, select, figure, pre, label, .stage").evaluate_all(boxes) == []


#: What anywidget does in a notebook: it loads the module from its text, and gives it a model.
HOST = """async ({ source, state }) => {
  const listeners = [];
  const model = {
    get: (name) => state[name],
    on: (_, listener) => listeners.push(listener),
    async send(content, _, buffers) {
      const [reply, encoded] = await kernel(content, buffers.map((buffer) => [...new Uint8Array(buffer)]));
      const decoded = encoded.map((text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt()));
      const views = decoded.map((bytes) => new DataView(bytes.buffer));
      listeners.forEach((listener) => listener(reply, views));
    },
  };
  document.body.dataset.jpThemeLight = "false";
  const widget = await import(URL.createObjectURL(new Blob([source], { type: "text/javascript" })));
  await widget.default.render({ model, el: document.body });
}"""


def test_the_widget_gives_python_what_it_shows(tab, photo, monkeypatch, tmp_path):
    widget, sent, codes = pixclust.explore(photo, k=5), [], []
    assert widget.result.k == 5
    widget.observe(lambda change: codes.append(change.new), "code")
    monkeypatch.setattr(widget, "send", lambda *message: sent.append(message))

    def kernel(content, buffers):
        widget._handle_custom_msg(content, [memoryview(bytes(buffer)) for buffer in buffers])
        reply, buffers = sent.pop()
        return reply, [base64.b64encode(buffer).decode() for buffer in buffers]

    tab.expose_function("kernel", kernel)
    tab.route("http://127.0.0.1:8888/", lambda route: route.fulfill(body="<body>", content_type="text/html"))
    tab.goto("http://127.0.0.1:8888/")
    tab.evaluate(HOST, {"source": widget._esm, "state": widget.get_state()})
    expect(tab.locator(".headline")).to_contain_text("5 classes")
    expect(tab.locator(".pixclust")).to_have_css("background-color", "rgb(27, 29, 34)")
    tab.get_by_role("slider", name="Classes, K").fill("2")
    expect(tab.locator(".headline")).to_contain_text("2 classes")
    assert np.array_equal(widget.result.labels, pixclust.segment(photo, 2).labels)
    assert shares_on_screen(tab, widget.result.colors) == pytest.approx(widget.result.shares, abs=0.02)
    assert len(codes) == 1
    assert "pixclust.segment(image, k=2)" in codes[0]

    Image.fromarray(photo[:20, :30]).save(tmp_path / "corner.png")
    tab.locator("input[type=file]").set_input_files(tmp_path / "corner.png")
    expect(tab.locator(".name")).to_have_text("corner.png")
    assert widget.result.labels.shape == (20, 30)
