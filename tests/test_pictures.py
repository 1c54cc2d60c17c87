"""Reconstruction as a task."""

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from shared.errors import InputError
from shared.pictures import psnr_db, ssim
from shared.schemes.base import Payload, Scheme, Verdict
from tests.helpers import fashion_camera, one_node, simulate


class Mean(Scheme):
    """A flat picture, and no class. The edge gives up on a bright one."""

    macs, gives_pictures = 1, True

    def encode(self, pixels, grant):
        return Payload(np.ones(1), bytes([int(pixels.mean())]))

    def decode(self, segments, header):
        flat = np.full((28, 28, 1), header[0], np.uint8)
        return Verdict(None, picture=flat if header[0] < 80 else None)


class Undeclared(Mean):
    gives_pictures = False


class Floating(Mean):
    def decode(self, segments, header):
        return Verdict(None, picture=np.zeros((1, 28, 28)))


def run(scheme):
    document = one_node(30, 4, scheme={"kind": "custom", "name": scheme.__name__})
    return simulate(document, None, [scheme])


@pytest.mark.parametrize("shape", [(40, 32, 32, 3), (3, 11, 11, 1), (2, 200, 200, 3)])
def test_a_batch_scores_as_its_images_do_one_by_one(shape):
    rng = np.random.default_rng(0)
    images = rng.integers(0, 200, shape, dtype=np.uint8)
    pictures = images + rng.integers(0, 56, shape, dtype=np.uint8)
    options = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 2}
    alone = [structural_similarity(*pair, **options) for pair in zip(images, pictures, strict=True)]
    assert ssim(images, pictures) == pytest.approx(alone, abs=1e-9)
    alone = list(map(peak_signal_noise_ratio, images, pictures))
    assert psnr_db(images, pictures) == pytest.approx(alone, abs=1e-9)
    assert psnr_db(images, images + 5) == pytest.approx(20 * np.log10(255 / 5))
    assert psnr_db(images, images) == pytest.approx(58.92, abs=0.01)


def test_an_image_smaller_than_the_window_has_no_ssim():
    assert np.isnan(ssim(*np.zeros((2, 3, 8, 8, 1), np.uint8))).all()


def test_a_lost_frame_scores_as_grey_in_its_row_and_in_the_mean():
    frames, summary = run(Mean)
    assert set(frames.status) == {"delivered", "decode_failed"}
    for frame in frames.itertuples():
        image = fashion_camera().workload.pixels(int(frame.image)).astype(float)
        shown = int(image.mean()) if frame.status == "delivered" else 128
        expected = 10 * np.log10(255**2 / np.mean((image - shown) ** 2))
        assert frame.psnr_db == pytest.approx(expected, abs=1e-3)
    assert summary["picture_frames"] == len(frames)
    assert summary["mean_psnr_db"] == pytest.approx(frames.psnr_db.mean(), abs=1e-3)
    assert summary["nodes"]["a"]["mean_ssim"] == pytest.approx(frames.ssim.mean(), abs=1e-3)


def test_a_scheme_without_pictures_leaves_the_columns_empty():
    frames, summary = simulate(one_node(duration_s=1))
    assert frames[["psnr_db", "ssim"]].isna().all(axis=None)
    assert (summary["picture_frames"], summary["mean_psnr_db"]) == (0, None)


@pytest.mark.parametrize(
    ("scheme", "message"),
    [
        (Undeclared, "gives_pictures"),
        (Floating, r"float64 \[1, 28, 28\], where uint8 \[28, 28, 1\]"),
    ],
)
def test_a_picture_that_cannot_be_scored_is_refused(scheme, message):
    with pytest.raises(InputError, match=message):
        run(scheme)
