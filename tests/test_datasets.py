import functools
import gzip
import hashlib
import http.server
import struct
import threading
import zlib

import numpy as np
import pytest
from PIL import Image, ImageFile

import ssac
from shared.data.datasets import match_classes, open_images
from shared.data.workload import Workload
from shared.errors import InputError
from shared.images import prepare, read_image
from tests.helpers import command, write_fashion_folder

PATTERN = (np.arange(32 * 48).reshape(32, 48) // 6).astype(np.uint8)
COLOURS = np.dstack([PATTERN, 255 - PATTERN, PATTERN // 2])


def touch_images(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(PATTERN).save(root / name, "PNG")


def test_stray_files_are_passed_over(tmp_path):
    touch_images(
        tmp_path,
        "Cat/a.PNG",
        "Cat/day 2/b.jpeg",
        "train/c.png",
        "Cat/._a.png",
        "__MACOSX/d.png",
        "e.png",
    )
    (tmp_path / "Cat/Thumbs.db").write_text("x")
    (tmp_path / "empty").mkdir()
    images = open_images(str(tmp_path), "test")
    assert images.names == ["Cat/a.PNG", "Cat/day 2/b.jpeg", "train/c.png"]
    assert match_classes(images, ["train", "dog", "cat"]).tolist() == [2, 2, 0]
    with pytest.raises(InputError, match="does not know the classes Cat"):
        match_classes(images, ["train", "dog"])


def test_linked_folders_are_read_once_and_cycles_end(tmp_path):
    touch_images(tmp_path, "set/cat/day/1.png", "set/dog/2.png", "far/cats/3.png", "far/no/4.png")
    links = {
        "set/cat/more": "far/cats",
        "set/cat/more again": "far/cats",
        "set/cat/alias": "set/cat/day",
        "set/cat/up": "set",
        "far/cats/up": "far",
        "far/cats/back": "set/cat",
    }
    for link, target in links.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    images = open_images(str(tmp_path / "set"), "train")
    assert images.names == ["cat/day/1.png", "cat/more/3.png", "dog/2.png"]


@pytest.mark.parametrize("link", ["dog", "cat/more", "cat/2.png"])
def test_a_broken_link_is_named(tmp_path, link):
    touch_images(tmp_path, "cat/1.png")
    (tmp_path / link).symlink_to(tmp_path / "unmounted")
    with pytest.raises(InputError, match=f"{link}: "):
        open_images(str(tmp_path), "train").digests()


def test_splits_are_found_in_any_case(tmp_path):
    touch_images(tmp_path, "Train/a/1.png", "VAL/a/2.png", "Test/a/3.png")
    assert [open_images(str(tmp_path), split).names for split in ("train", "test")] == [
        ["a/1.png"],
        ["a/3.png"],
    ]


@pytest.mark.parametrize("name", ["train", "Valid"])
def test_a_class_named_like_a_split_is_not_taken_for_one(tmp_path, name):
    names = [f"{kind}/{time}/1.png" for kind in sorted(["bus", name]) for time in ("day", "night")]
    touch_images(tmp_path / "train", *names)
    for split in ("train", "test"):
        with pytest.raises(InputError, match=f"whether {name}/ is a split, or a class like bus/"):
            open_images(str(tmp_path / "train"), split)
        assert open_images(str(tmp_path), split).names == names


@pytest.mark.parametrize("others", [["test/2.png"], ["test/a/2.png", "unlabelled/3.png"]])
def test_unlabelled_images_beside_splits_are_passed_over(tmp_path, others):
    touch_images(tmp_path, "train/a/1.png", *others)
    assert open_images(str(tmp_path), "train").names == ["a/1.png"]


@pytest.mark.parametrize("form", ["exif", "deep", "palette", "alpha", "cmyk"])
def test_an_image_reads_as_a_viewer_shows_it(tmp_path, form):
    plain, path = Image.fromarray(PATTERN), tmp_path / "image.tiff"
    if form == "exif":
        exif = Image.Exif()
        exif[0x0112] = 6
        plain.rotate(90, expand=True).save(path, "PNG", exif=exif)
    elif form == "deep":
        Image.fromarray(PATTERN.astype(np.uint16) * 257).save(path, "PNG")
    elif form == "alpha":
        Image.merge("LA", [Image.new("L", plain.size), Image.fromarray(255 - PATTERN)]).save(path)
    else:
        plain.convert({"palette": "P", "cmyk": "CMYK"}[form]).save(path)
    assert np.array_equal(prepare(read_image(path), 16, 3), prepare(plain, 16, 3))


def write_deep(path, samples, bits=None):
    """A 16-bit PNG or PNM, grey or colour, written from the format's specification."""
    path.parent.mkdir(parents=True, exist_ok=True)
    (height, width), colour, rows = samples.shape[:2], samples.ndim == 3, samples.astype(">u2")
    if path.suffix == ".pnm":
        header = b"P%d %d %d %d " % (5 + colour, width, height, 2 ** (bits or 16) - 1)
        path.write_bytes(header + rows.tobytes())
        return path
    chunks = [b"IHDR" + struct.pack(">2I5B", width, height, 16, 2 * colour, 0, 0, 0)]
    chunks += [b"sBIT" + bytes([bits] * (1 + 2 * colour))] if bits else []
    chunks += [b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)), b"IEND"]
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    return path


def deepen(pixels, bits):
    return np.round(pixels / 255 * (2**bits - 1))


@pytest.mark.parametrize("pixels", [PATTERN, COLOURS], ids=["grey", "colour"])
@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize("name", ["1.png", "1.pnm"])
def test_an_image_that_states_its_depth_reads_at_that_depth(tmp_path, name, bits, pixels):
    write_deep(tmp_path / "a" / name, deepen(pixels, bits), bits)
    images = open_images(str(tmp_path), "test")
    images.verify()
    assert np.array_equal(images.image(0), pixels)


@pytest.mark.parametrize("bits", [10, 12])
@pytest.mark.parametrize("pixels", [PATTERN, PATTERN // 80], ids=["bright", "dark"])
def test_a_png_that_is_scaled_as_the_standard_asks_is_not_scaled_again(tmp_path, pixels, bits):
    levels = deepen(pixels, bits)
    for samples in (levels * 2 ** (16 - bits), np.round(levels * 65535 / (2**bits - 1))):
        assert np.array_equal(read_image(write_deep(tmp_path / "1.png", samples, bits)), pixels)


@pytest.mark.parametrize("pixels", [PATTERN, COLOURS], ids=["grey", "colour"])
@pytest.mark.parametrize("bits", [10, 12, 14])
@pytest.mark.parametrize("name", ["1.png", "1.pnm"])
def test_a_dark_deep_image_needs_a_bright_one_in_its_set(tmp_path, name, bits, pixels):
    write_deep(tmp_path / "a" / name, np.floor(pixels / 256 * 2**bits))
    touch_images(tmp_path, "a/ordinary.png")
    with pytest.raises(InputError, match=f"{name}: .* nearly black"):
        open_images(str(tmp_path), "test").verify()
    write_deep(tmp_path / "b" / name, deepen(pixels, 16))
    open_images(str(tmp_path), "test").verify()


def test_a_12_bit_tiff_reads_at_that_depth(tmp_path):
    tags = {256: 2, 257: 1, 258: 12, 262: 1, 273: 8, 279: 3}
    entries = b"".join(struct.pack("<2H2I", tag, 3, 1, value) for tag, value in tags.items())
    content = b"II*\0" + bytes.fromhex("0c000000 800fff00 0600") + entries + bytes(4)
    (tmp_path / "1.tif").write_bytes(content)
    assert np.asarray(read_image(tmp_path / "1.tif")).tolist() == [[128, 255]]


def test_an_image_over_the_pixel_limit_is_refused_unread(tmp_path):
    (tmp_path / "vast.pgm").write_bytes(b"P5 12000 12000 255 ")
    with pytest.raises(InputError, match=r"vast\.pgm.*pixels"):
        read_image(tmp_path / "vast.pgm")


def test_a_broken_image_is_named_before_a_run_starts(tmp_path):
    (tmp_path / "Coat").mkdir()
    Image.new("L", (28, 28)).save(tmp_path / "Coat/a.png")
    (tmp_path / "Coat/b.png").write_text("not an image")
    with pytest.raises(InputError, match=r"b\.png: cannot read"):
        ssac.run("fading_walk", {"data": str(tmp_path)}, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "options"), [("a.jpg", {"comment": b"a thumbnail ends \xff\xd9"}), ("a.png", {})]
)
def test_a_truncated_image_is_bad_input_to_a_check(tmp_path, name, options):
    (path := tmp_path / "Coat" / name).parent.mkdir()
    Image.fromarray(COLOURS).save(path, **options)
    path.write_bytes(path.read_bytes()[:-40])
    result = command("scenarios.run", "fading_walk", "--data", tmp_path, "--check", status=2)
    assert f"{name}: cannot read" in result.stderr


def test_only_a_thorough_check_decodes_images_that_seem_whole(tmp_path, monkeypatch):
    touch_images(tmp_path, "a/1.png")
    for name, change in (("2.jpg", lambda b: b + bytes(9000)), ("3.bmp", lambda b: b[:-40])):
        Image.fromarray(COLOURS).save(path := tmp_path / "a" / name)
        path.write_bytes(change(path.read_bytes()))
    images = open_images(str(tmp_path), "test")
    with pytest.raises(InputError, match=r"3\.bmp: cannot read"):
        images.verify(decode=True)
    monkeypatch.delattr(ImageFile.ImageFile, "load_prepare")
    images.verify()


def test_a_named_set_downloads_once(tmp_path, monkeypatch):
    from torchvision.datasets import FashionMNIST

    files = {"images-idx3": struct.pack(">4i", 2051, 2, 28, 28) + bytes(784) + bytes([9] * 784)}
    files["labels-idx1"] = struct.pack(">2i", 2049, 2) + bytes([8, 1])
    resources = []
    for name, content in (
        (f"{s}-{k}-ubyte.gz", gzip.compress(v)) for s in ("train", "t10k") for k, v in files.items()
    ):
        (tmp_path / name).write_bytes(content)
        resources.append((name, hashlib.md5(content).hexdigest()))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(FashionMNIST, "mirrors", [f"http://127.0.0.1:{server.server_port}/"])
        monkeypatch.setattr(FashionMNIST, "resources", resources)
        monkeypatch.setenv("SSAC_CACHE", str(tmp_path / "cache"))
        open_images("fashion", "test")
        server.shutdown()
    images = open_images("fashion", "test")
    assert [images.classes[label] for label in images.labels] == ["Bag", "Trouser"]
    assert images.image(1).getextrema() == (9, 9)
    monkeypatch.setenv("SSAC_CACHE", str(tmp_path / "other"))
    with pytest.raises(InputError, match="Could not download"):
        open_images("fashion", "test")


def test_a_run_refuses_a_class_that_links_to_another(tmp_path):
    write_fashion_folder(tmp_path, ["Trouser", "Bag"], [5, 5])
    (tmp_path / "Bag/compare").symlink_to("../Trouser")
    with pytest.raises(InputError, match="10 files show an image that is also in another class"):
        Workload("fashion", str(tmp_path))
