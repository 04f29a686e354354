import cv2
import numpy as np
import pytest


@pytest.fixture(scope="session")
def disc_dataset(tmp_path_factory):
    """A data set that a tiny network learns in seconds: the udder is a bright disc."""
    root, rng = tmp_path_factory.mktemp("data") / "discs", np.random.default_rng(0)
    for split, count in (("train", 12), ("val", 3), ("test", 3)):
        for number in range(count):
            mask = np.zeros((64, 64), np.uint8)
            cv2.circle(mask, rng.integers(16, 48, 2).tolist(), 12, 255, cv2.FILLED)
            picture = (mask * 0.6 + rng.uniform(20, 50, mask.shape)).astype(np.uint8)
            for kind, image in (("images", picture), ("masks", mask)):
                (root / kind / split).mkdir(parents=True, exist_ok=True)
                cv2.imwrite(str(root / kind / split / f"{number}.png"), image)
    return root


@pytest.fixture(scope="session")
def small_crop_overrides():
    return [
        "segmenter.size=[64,64]",
        "train.crop=[64,64]",
        "train.batch_size=4",
        "data.simulated=0",
    ]


@pytest.fixture(scope="session")
def tiny_model_overrides(small_crop_overrides):
    return [
        *small_crop_overrides,
        "segmenter=cle_unet",
        "segmenter.width=4",
        "train.learning_rate=0.01",
    ]


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("torch finds no GPU")
