import pytest

from mastiframe import UsageError
from mastiframe.config.overrides import Override, compose_config
from mastiframe.config.schema import Config, parse_config


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("seed=-1", "seed must be a whole number of at least 0, not -1"),
        ("folds.repeats=1.5", "folds.repeats must be a whole number of at least 1, not 1.5"),
        ("join_minutes=nan", "join_minutes must be a number from 0 to 1440, not nan"),
        ("fit.tune=1", "fit.tune must be true or false, not 1"),
        ("folds.kind=row", "folds.kind must be one of cow, holdout, farm, time, not 'row'"),
        ("data.scc_limit=200", "data.scc_limit, in cells per mL, must be a number from 10000"),
        ("sheet.decimal=dot", "sheet.decimal must be one of point, comma, not 'dot'"),
        ("data=3", "data must be a mapping, not 3"),
    ],
)
def test_compose_invalid_value_names_key_range_and_value(override, message):
    with pytest.raises(UsageError) as error:
        compose_config([override])
    assert str(error.value).startswith(message)


def test_to_dict_keeps_integers_added_keys_and_order():
    config = compose_config(["+note=a", "+data.note=b"])
    values = config.replace_fields(data=config.data.replace_fields(label="x"), model="m").to_dict()
    assert (values["note"], values["data"]["note"], values["data"]["label"]) == ("a", "b", "x")
    assert repr(values["join_minutes"]) == "10"
    assert list(values) == [*config.to_dict(), "model"]
    assert parse_config(values).to_dict() == values


def test_schema_declares_every_key_of_the_yaml_files():
    for key, value in compose_config().to_dict().items():
        declared = getattr(Config.__annotations__[key], "__struct_fields__", None)
        assert declared is None or set(declared) == set(value), key


@pytest.mark.parametrize("text", ["a.b=1", "++a=x=y", "~a", "+a=", "hydra/launcher=joblib"])
def test_override_round_trips(text):
    assert str(Override.parse(text)) == text
