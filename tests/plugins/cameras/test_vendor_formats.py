"""CSQ, IRG, HTI and UNI-T files."""

from datetime import datetime

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mastiframe import InputError


@pytest.mark.parametrize("near", [0, 5, 20])
def test_csq_lossy_frame_states_its_error(open_bytes, builders, near):
    skin = np.random.default_rng(0).uniform(30, 40, (24, 32))
    recording = open_bytes(builders.encode_fff(skin, "jpeg-ls", near) * 2)
    assert (recording.format, len(recording), recording.damage) == ("FLIR CSQ", 2, None)
    frame = recording[1]
    assert np.abs(frame.celsius - skin).max() == pytest.approx(frame.error_c, rel=0.1, abs=0.003)


@pytest.mark.parametrize(("lost_bytes", "frames"), [(4, 2), (5, 1), (100, 1)])
def test_csq_may_lack_only_final_padding(open_bytes, builders, celsius, lost_bytes, frames):
    recording = open_bytes((builders.encode_fff(celsius, "jpeg-ls") * 2)[:-lost_bytes])
    assert (len(recording), recording.damage is None) == (frames, frames == 2)
    assert_allclose(recording[-1].celsius, celsius, atol=0.005)


@pytest.mark.parametrize(("signature", "per_kelvin"), [(b"\xca\xac", 16), (b"\xba\xab", 10)])
@pytest.mark.parametrize("length", [128, 256])
def test_irg_verified_variant_is_scaled(
    open_bytes, builders, celsius, signature, per_kelvin, length
):
    data = builders.encode_irg(celsius, signature, per_kelvin=per_kelvin, length=length)
    # A scale that was meant for other files in the folder does not touch this one.
    (frame,) = open_bytes(data, scale=0.0626)
    assert_allclose(frame.celsius, celsius, atol=0.501 / per_kelvin)
    assert (frame.problem, frame.parameters) == (None, {"emissivity": 0.95})


def test_irg_implausible_scale_gives_no_temperatures(open_bytes, builders, celsius):
    data = builders.encode_irg(celsius, per_kelvin=10)
    (frame,) = open_bytes(data)
    assert frame.celsius is None
    assert "not plausible" in frame.problem
    assert_allclose(open_bytes(data, scale=0.1)[0].celsius, celsius, atol=0.051)


def test_hti_matrix_and_metadata_are_read(open_bytes, builders, celsius):
    (frame,) = open_bytes(builders.encode_hti(celsius - 25))
    assert_allclose(frame.celsius, celsius - 25, atol=0.051)
    assert (frame.time, frame.problem) == (datetime(2025, 3, 4, 5, 6, 7), None)
    assert frame.parameters == {"camera": "HT-04D", "emissivity": 0.95}
    assert open_bytes(builders.encode_hti(celsius * 1.8 + 32))[0].celsius is None


def test_still_implausible_emissivity_has_problem(open_bytes, builders, celsius):
    for data in (builders.encode_hti(celsius, 60), builders.encode_irg(celsius, emissivity=0.6)):
        assert "emissivity 0.6," in open_bytes(data)[0].problem


@pytest.mark.parametrize("format", ["irg", "hti"])
def test_still_truncated_raises_input_error(open_bytes, builders, celsius, format):
    with pytest.raises(InputError, match="cut off"):
        open_bytes(getattr(builders, f"encode_{format}")(celsius)[:-900], range_c=[20, 40])[0]


def test_uni_t_gives_readings_and_no_temperatures(open_bytes, builders, gray):
    data = builders.encode_uni_t(gray, fahrenheit=1, tenths=(986, -40, 680))
    readings = open_bytes(data)[0].parameters
    assert [readings[f"camera_{name}_c"] for name in ("max", "min", "centre")] == [37, -20, 20]
    for content in (data, data[:-2000]):
        (frame,) = open_bytes(content, range_c=[20, 40])
        assert (frame.celsius, frame.picture.shape) == (None, gray.shape)
        assert "UNI-T" in frame.problem
