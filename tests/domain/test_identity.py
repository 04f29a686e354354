"""The comparison form of cow and farm ids."""

import pytest

from mastiframe import Observation
from mastiframe.domain.identity import CowKey, make_cow_key, normalize_cow_id


@pytest.mark.parametrize(
    "spellings",
    [
        ("7", "007", "7.0", "7,0", "07.00", "7.000000", " 7\u00a0", "\uff17", "\u0667", "\ufeff7"),
        ("0503", "503"),
        ("0", "000", "0.0"),
        ("1234", "1 234", "1\u202f234"),
        ("Bl\u00fcmli", "BLU\u0308MLI"),
        ("A 12", "a12"),
        ("12-3", "12\u20133"),
        ("DE 05 123 45678", "de0512345678"),
        ("040 000123456789", "40000123456789", "40000123456789.0"),
    ],
)
def test_normalize_cow_id_equivalent_spellings_are_equal(spellings):
    [normalized] = set(map(normalize_cow_id, spellings))
    assert normalize_cow_id(normalized) == normalized


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("12.10", "12.1"),
        ("70", "7"),
        ("7.000", "7"),
        ("-7", "7"),
        ("1e3", "1000"),
        ("1 23", "12 3"),
        ("12-3", "123"),
        ("98200012345678901234", "98200012345678901235"),
    ],
)
def test_normalize_cow_id_distinct_ids_differ(first, second):
    assert normalize_cow_id(first) != normalize_cow_id(second)


def test_cow_key_includes_farm_and_keeps_typed_id():
    observation = Observation("012", farm="Hill Farm")
    assert observation.cow_key == make_cow_key("12.0", "hill farm") == CowKey("hillfarm", "12")
    assert observation.cow_key != make_cow_key("12", "Dale")
    assert observation.cow == "012"
