"""A stored value comes back as it was, or is refused."""

from collections import OrderedDict
from fractions import Fraction
from typing import Any

import numpy as np
import pytest

import anysampler
from anysampler import InputError, Model, Normal
from anysampler.fitting.fit import as_columns
from anysampler.storage.codec import decode, encode


@pytest.mark.parametrize(
    "value",
    [
        {1: (2, [3.5, None]), (4, "a"): {5}},
        {"$array": ["<f8", [0], 0]},
        np.array(["2020-01-02"], "datetime64[D]"),
        np.array([1 + 2j]),
        np.array([b"ab"]),
    ],
)
def test_it_comes_back(value):
    assert repr(decode(*encode({"x": value}))["x"]) == repr(value)


@pytest.mark.parametrize(
    "value", [object(), Fraction(1, 3), np.array([None]), np.ma.array([1], mask=[True]), OrderedDict(), len]
)
def test_it_is_refused(value):
    with pytest.raises(InputError, match="cannot be saved"):
        encode({"x": [value]})


def test_a_models_table_of_objects_is_refused():
    with pytest.raises(InputError, match="must hold numbers, text or dates"):
        as_columns("mine", {"x": [object()]})


class Scaled(Model):
    columns, response = {"y": float}, "y"
    scale: Any = None

    def resolve(self, table, fixed):
        return self.replace(scale=self.scale or Fraction(len(table["y"]), 3))

    def priors(self, data):
        return {"mu": Normal()}

    def log_likelihood(self, p, data):
        return -((data["y"] - p["mu"]) ** 2)

    def predict(self, p, data, rng):
        return p["mu"] * self.scale.numerator + 0 * data["y"]


def test_a_derived_object_is_derived_again(tmp_path):
    result = anysampler.fit(Scaled, {"y": [1.0, 2.0]}, sampler="grid", out=tmp_path)
    assert anysampler.load(tmp_path, Scaled).predict({"y": [0]}).equals(result.predict({"y": [0]}))


def test_an_object_given_as_an_option_is_asked_for(tmp_path):
    model = Scaled(scale=Fraction(5, 3))
    result = anysampler.fit(model, {"y": [1.0]}, sampler="grid", out=tmp_path)
    with pytest.raises(InputError, match="option 'scale' was an object"):
        anysampler.load(tmp_path, Scaled)
    assert anysampler.load(tmp_path, model).predict().equals(result.predict())
