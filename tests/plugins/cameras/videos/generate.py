"""Writes the sample videos beside this file, which OpenCV cannot encode. It needs PyAV."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

FRAME_RATE = 15
RAMP = np.tile(np.linspace(0, 255, 64).round().astype(np.uint8), (48, 1))
LIMITED_RAMP = (16 + RAMP * (219 / 255)).round().astype(np.uint8)


def write_video(name, lumas, codec="libx264", timestamps=None, color_range=0, **options):
    with av.open(Path(__file__).with_name(name), "w", options=options) as container:
        stream = container.add_stream(codec, rate=FRAME_RATE, options={"g": "5"})
        context = stream.codec_context
        context.height, context.width = lumas[0].shape
        context.pix_fmt, context.color_range = "yuv420p", color_range
        for luma, timestamp in zip(lumas, timestamps or range(len(lumas)), strict=True):
            chroma = np.full((len(luma) // 2, luma.shape[1]), 128, np.uint8)
            frame = av.VideoFrame.from_ndarray(np.vstack([luma, chroma]), format="yuv420p")
            frame.pts, frame.time_base = timestamp, Fraction(1, FRAME_RATE)
            frame.color_range = color_range
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


if __name__ == "__main__":
    write_video("full_untagged.mp4", [RAMP] * 3)
    write_video("full_tagged.mp4", [RAMP] * 3, color_range=2)
    write_video("limited_untagged.mp4", [LIMITED_RAMP] * 3)
    write_video("full_untagged_midtones.mp4", [RAMP.clip(30, 235)] * 3)
    moving = [np.roll(LIMITED_RAMP, index, axis=1) for index in range(30)]
    with_gap = [index + 4 * (index > 10) for index in range(30)]
    write_video("trimmed.mp4", moving, timestamps=range(-5, 25), movflags="faststart")
    write_video("fragmented.mp4", moving, movflags="frag_keyframe+empty_moov")
    write_video("dropped_frames.avi", moving, "mpeg4", with_gap)
    write_video("variable_rate.mkv", moving, timestamps=with_gap)
    write_video("live.mkv", moving, live="1")
    write_video("plain.wmv", moving, "wmv2", packet_size="256")
