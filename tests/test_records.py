"""Typed state goes through a checkpoint unchanged, and without pickle."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

from compstat_dist.inference.density import Point
from compstat_dist.inference.rows import join, take
from compstat_dist.methods.mcmc.runner import ChainCarry
from compstat_dist.records import RECORDS, record
from compstat_dist.store.state import decode, encode


def carry(rows):
    point = Point(*np.arange(6.0 * rows).reshape(6, rows))
    return ChainCarry(point, None, {"accepted": np.arange(rows)})


def test_records_come_back_with_their_types():
    (found,) = decode(encode([carry(3)]))
    assert (type(found), type(found.point), found.memory) == (ChainCarry, Point, None)
    assert np.array_equal(found.point, carry(3).point)
    assert found.sums["accepted"].dtype == np.int64


def test_a_record_of_an_unknown_class_comes_back_as_its_fields(monkeypatch):
    saved = encode(carry(2))
    monkeypatch.delitem(RECORDS, "ChainCarry")
    assert list(decode(saved)) == ["point", "memory", "sums"]


def test_what_would_lose_its_type_is_refused():
    class Pair(NamedTuple):
        a: int

    @dataclass
    class Plain:
        a: int

    with pytest.raises(AssertionError, match="must be a record"):
        encode(Pair(1))
    with pytest.raises(TypeError, match="Plain"):
        encode(Plain(1))


def test_two_records_cannot_share_a_name():
    with pytest.raises(AssertionError, match="same name"):
        record(type("ChainCarry", (), {"__module__": "elsewhere"}))


def test_rows_of_nested_records():
    both = join([carry(2), take(carry(3), slice(2, None))])
    assert both.point.values.tolist() == [2, 3, 5]
    assert (both.sums["accepted"].tolist(), both.memory) == ([0, 1, 2], None)
