"""The charts of the components that implement `Charting`."""

import logging

from mastiframe.config.registry import create_component, create_components
from mastiframe.modeling.classification.evaluator import Evaluation, Evaluator
from mastiframe.modeling.classification.predictions import VERDICTS
from mastiframe.sdk.charts import Chart, ChartData, Charting

log = logging.getLogger("mastiframe")


def collect_charts(evaluator: Evaluator, result: Evaluation) -> list[Chart]:
    """Return the charts of `result`, in stage order. A component that raises is logged."""
    dataset, trainer, measurer = evaluator.dataset, evaluator.trainer, evaluator.measurer
    components = [
        measurer.extractor
        if measurer
        else create_component("extractor", evaluator.config.extractor),
        *((trainer.sampler, trainer.selector, trainer.classifier) if trainer else ()),
        *create_components("rule", evaluator.config.rule).values(),
    ]
    data = ChartData(
        dataset.features.names,
        dataset.features.matrix,
        dataset.labels,
        dataset.grades,
        result.predictions.scores[0],
        [VERDICTS[code] for code in result.predictions.verdicts[0].tolist()],
        dataset.get_observations,
        [summary.regression_fits for summary in result.fold_summaries],
    )
    charts: list[Chart] = []
    for component in components:
        try:
            charts += list(component.make_charts(data)) if isinstance(component, Charting) else []
        except Exception as error:  # A plugin's chart must not cost the run its results.
            log.warning("Omitting the charts of %s: %r", type(component).__name__, error)
    return charts
