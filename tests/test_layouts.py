import numpy as np
import pytest
from PIL import Image

from shared.data.datasets import open_images
from shared.errors import InputError
from tests.test_groups import write_scenes
from training.corpus import read_corpus

NAMES = [f"shot{n}.png" for n in range(4)]
RIGHT = dict(zip(NAMES, ["box", "café", "box", "café"], strict=True))
ROWS = "shot0.png,box\nshot1.png,café\nshot2.png,box\nshot3.png,café\n"
ONE_HOT = "filename, box, café\n" + "".join(
    f"shot{n}.png, {1 - n % 2}, {n % 2}\n" for n in range(4)
)


def write(root, *names):
    for name in names:
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".png":
            rng = np.random.default_rng(list(name.encode()))
            Image.fromarray(rng.integers(0, 255, (16, 16), np.uint8)).save(path)
        else:
            path.write_text("0 0.5 0.5 0.1 0.1")


def labels_of(root, split="train"):
    images = open_images(str(root), split)
    return dict(zip(images.names, np.take(images.classes, images.labels).tolist(), strict=True))


@pytest.mark.parametrize(
    "content",
    [
        f"file,label\n{ROWS}".encode(),
        ROWS.encode(),
        ONE_HOT.encode(),
        f"file,label\n{ROWS}".replace(",", ";").replace("\n", "\r\n").encode("cp1252"),
        f"file,label\n{ROWS}".replace(",", "\t").encode("utf-16"),
        f"My labels,\n\nImage,Kind\n{ROWS},\n# checked, twice\n".encode("utf-8-sig"),
        f"id,class\n{ROWS}".replace(".png", "").encode(),
        f"path,label\n{ROWS}shot2.png, Box \n".replace("shot", "C:\\set\\SHOT").encode(),
        b"n,species,file,sure\n" + "".join(f"1,{c},{n},1\n" for n, c in RIGHT.items()).encode(),
    ],
)
def test_a_table_gives_the_labels_however_it_was_saved(tmp_path, content):
    write(tmp_path, *NAMES)
    (tmp_path / "labels.csv").write_bytes(content)
    assert labels_of(tmp_path) == RIGHT


def test_each_split_may_have_a_table_of_its_own(tmp_path):
    for split in ("train", "valid", "test"):
        write(tmp_path, *(f"{split}/{name}" for name in NAMES))
        (tmp_path / split / "_classes.csv").write_text(ONE_HOT, "utf-8")
    assert labels_of(tmp_path) == labels_of(tmp_path, "test") == RIGHT
    assert open_images(str(tmp_path), "test").root.name == "test"


def test_a_table_overrules_folders_unless_it_repeats_them_or_is_of_something_else(tmp_path):
    write(tmp_path, "a/1.png", "a/2.png", "b/1.png", "b/3.png")
    for head, cells, right in (
        ("label", (-1, 1, 1, -1), ["-1", "1", "1", "-1"]),
        ("label", (0, 0, 1, 1), list("aabb")),
        ("day", (1, 2, 2, 3), list("aabb")),
    ):
        rows = zip(["a/1.png", "2.png", "b/1.png", "b/3.png"], cells, strict=True)
        (tmp_path / "t.csv").write_text(f"file,{head}\n" + "".join(f"{a},{b}\n" for a, b in rows))
        assert list(labels_of(tmp_path).values()) == right


def test_images_with_no_label_are_left_out_and_counted(tmp_path):
    write(tmp_path, *NAMES, "shot4.png", "shot5.png")
    (tmp_path / "labels.csv").write_text(f"{ROWS}shot4.png,\n", "utf-8")
    assert labels_of(tmp_path) == RIGHT
    assert "none for 2 images" in open_images(str(tmp_path), "test").notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{ROWS}gone.png,box", "line 5: 'gone.png' names no image"),
        (f"gone.png,box\n{ROWS}", "line 1: 'gone.png' names no image"),
        (f"{ROWS}shot1.png,box", "line 5: shot1.png is both café and box"),
        (ONE_HOT.replace("0, 1", "1, 1"), "line 3: shot1.png is both box and café"),
        ("file,site,kind\nshot0.png,x,box", "which column holds the classes"),
        ("filename,class,xmin,ymin\nshot0.png,box,1,2", "object-detection"),
        ("file,label\n", "labels.csv labels none"),
    ],
)
def test_a_table_that_is_wrong_or_unclear_is_refused(tmp_path, content, message):
    write(tmp_path, *NAMES)
    (tmp_path / "labels.csv").write_text(content, "utf-8")
    with pytest.raises(InputError, match=message):
        labels_of(tmp_path)


@pytest.mark.parametrize(
    "names",
    [
        ["images/1.png", "labels/1.txt"],
        ["train/images/1.png", "train/labels/1.txt", "valid/images/2.png", "valid/labels/2.txt"],
        ["images/train/1.png", "images/val/2.png", "labels/train/1.txt", "data.yaml"],
        ["train/1.png", "train/_annotations.coco.json", "valid/2.png"],
        ["JPEGImages/1.png", "Annotations/1.xml", "SegmentationClass/1.png"],
        ["images/1.png", "masks/1.png"],
        ["1.png", "1.xml"],
    ],
)
@pytest.mark.parametrize("split", ["train", "test"])
def test_a_detection_export_is_refused_as_one(tmp_path, names, split):
    write(tmp_path, *names)
    with pytest.raises(InputError, match="object-detection"):
        open_images(str(tmp_path), split)


def test_splits_with_no_labels_are_not_taken_for_classes(tmp_path):
    write(tmp_path, "train/1.png", "valid/2.png", "test/3.png")
    with pytest.raises(InputError, match="no class folders"):
        labels_of(tmp_path)


@pytest.mark.parametrize("valid", ["val", "valid", "Validation"])
def test_a_validation_folder_is_for_calibration_or_else_for_testing(tmp_path, valid):
    names = [f"{kind}/{n}.png" for kind in ("box", "disc") for n in range(3)]
    write(tmp_path, *(f"{split}/{name}" for split in ("train", valid) for name in names))
    assert open_images(str(tmp_path), "test").root.name == valid
    write(tmp_path, "test/box/0.png")
    corpus = read_corpus(str(tmp_path), 16, seed=0)
    assert [corpus.names[i] for i in corpus.train] == names
    assert [corpus.names[i] for i in corpus.validation] == [f"../{valid}/{n}" for n in names]
    assert len(corpus.folds) == 1
    write(tmp_path, f"{valid}/cone/0.png")
    with pytest.raises(InputError, match="no images to train on: cone"):
        read_corpus(str(tmp_path), 16, seed=0)


@pytest.mark.parametrize("leaks", [None, "validation", "test"])
def test_a_given_split_that_divides_scenes_is_refused(tmp_path, leaks):
    scenes = write_scenes(tmp_path / "all", lambda *both: "{}_{}.png".format(*both))
    for name, scene in scenes.items():
        split = ("test", "validation", "train")[min(scene % 5, 2)]
        split = leaks if leaks and split == "train" and name[-5] == "0" else split
        (path := tmp_path / "set" / split / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "all" / name).rename(path)
    if not leaks:
        assert "as your folders split them" in read_corpus(str(tmp_path / "set"), 24, 0).account
        return
    with pytest.raises(InputError, match=f"{leaks} images have a near copy.*set/train as the data"):
        read_corpus(str(tmp_path / "set"), 24, seed=0)
    assert "No group is split" in read_corpus(str(tmp_path / "set/train"), 24, seed=0).account
