import json

import numpy as np
import pytest
from PIL import Image

from mastiframe.config.overrides import compose_config
from mastiframe.modeling.datasets.segmentation_dataset import read_datasets


@pytest.fixture
def read_files(input_directory):
    """Return a function that writes a data set and reads its frames, keyed by name.

    A file's content is text, JSON, pixels, a Pillow image, or None for a black 50x40 picture.
    """

    def write_and_read(files, *overrides):
        for name, content in files.items():
            (path := input_directory / name).parent.mkdir(parents=True, exist_ok=True)
            content = np.zeros((40, 50), np.uint8) if content is None else content
            if isinstance(content, np.ndarray):
                Image.fromarray(content).save(path)
            elif isinstance(content, Image.Image):
                content.save(path, exif=content.getexif())
            else:
                path.write_text(content if isinstance(content, str) else json.dumps(content))
        return {
            frame.name: frame
            for frame in read_datasets([input_directory], compose_config(overrides))
        }

    return write_and_read
