import numpy as np

from mastiframe.sdk import UDDER, Frame, UdderView
from mastiframe.sdk.udder_crop import ObservationClips
from mastiframe.testing.synthetic_frames import InMemoryClip


class CountingClip(InMemoryClip):
    pass_count = 0

    def __iter__(self):
        self.pass_count += 1
        return super().__iter__()


def make_clip(areas):
    frame = Frame(np.full((4, 4), 37, np.float32))
    masks = ((np.arange(16) < area).reshape(4, 4) * np.uint8(UDDER) for area in areas)
    return CountingClip((frame, mask) for mask in masks)


def test_udder_view_selects_third_quartile_of_area():
    assert UdderView.of([make_clip([16, 0, 2]), make_clip([9, 1, 4])]).udder.sum() == 9


def test_udder_view_same_observation_streams_once():
    clips = ObservationClips([make_clip([3, 5])])
    assert UdderView.of(clips) is UdderView.of(clips)
    assert clips[0].pass_count == 1
