from mastiframe import EYE, UDDER
from mastiframe.domain.annotations import parse_region_label, parse_split_name


def test_label_and_split_parsers_accept_common_spellings():
    assert set(map(parse_region_label, ["left eye", "Eye_L", "cowRightEye", "eye-2", "eyes"])) == {
        EYE
    }
    assert set(map(parse_region_label, ["udder-1", "Cow Udders", "udder (left)"])) == {UDDER}
    assert set(map(parse_region_label, ["eyelid", "ear", "no udder"])) == {None}
    assert list(map(parse_split_name, ["train2017", "Testing", "2017"])) == ["train", "test", None]
