"""scikit-learn's public estimators by class name. A config can name no other type."""

from functools import cache
from inspect import signature
from typing import Any

from sklearn.utils import all_estimators

from mastiframe.sdk import UsageError, validation

_list_estimators = cache(all_estimators)


def create_estimator(estimator: str, **settings: Any) -> Any:
    """Return an instance of the class named `estimator`, with the keyword arguments `settings`.

    Raises:
        UsageError: The class or a setting is unknown, or a required setting is missing.
    """
    classes = dict(_list_estimators())
    if str(estimator) not in classes:
        advice = validation.suggest_choice(str(estimator), classes)
        raise UsageError(f"scikit-learn has no estimator named {estimator}; {advice}")
    # `memory` is a directory of pickles, which a config from someone else must not choose.
    parameters = signature(classes[estimator]).parameters.keys() - {"memory"}
    for key in settings.keys() - parameters:
        advice = validation.suggest_choice(key, parameters)
        raise UsageError(f"{key} is not a setting of {estimator}; {advice}")
    try:
        return classes[estimator](**settings)
    except TypeError as error:
        raise UsageError(f"{error}; build it in Python, and give it to `register`") from error
