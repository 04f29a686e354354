"""The verdict policy, shared by screening, evaluation and alert fitting.

An observation is suspect if any applied rule gives `suspect`. It is normal only if a rule gives
`normal` and nothing blocks that. Anything else is undetermined.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from mastiframe.domain.history import History
from mastiframe.domain.observations import Decision, Observation, Verdict
from mastiframe.pipeline.lost_context import find_context_warnings
from mastiframe.pipeline.quarter_verdicts import exclude_blind_quarters, name_quarter
from mastiframe.pipeline.shared_eyes import share_eyes
from mastiframe.sdk.margins import BLOCKED_KEY, VERDICTS, compute_verdict_index
from mastiframe.sdk.protocols import Rule
from mastiframe.sdk.temperature_rules import (
    Comparison,
    block_on_wet_reference,
    describe_measurement,
)

Decisions = dict[str, Decision]
"""One observation's decisions by rule name, in the order of the rules."""


def decide_verdicts(
    rules: Mapping[str, Rule],
    observations: Sequence[Observation],
    history: History | None = None,
    *,
    join_minutes: float = 10,
    undated: Sequence[Observation] = (),
) -> list[Observation]:
    """Return `observations` with their verdicts.

    Rules apply up to the first conclusive decision, and only to valid observations. An eye is
    shared with the opposite side within `join_minutes`. `undated` are observations of the same
    run that belong to no milking: they get no verdict here, but can block `normal`.
    """
    history = history or History()
    max_interval = timedelta(minutes=join_minutes)
    measured = observations = share_eyes(observations, max_interval)
    if history.blind_quarters:
        observations = [exclude_blind_quarters(o, history) for o in observations]
    results = _apply_rules(rules, observations, history)
    _drop_doubted_references(observations, results)
    warnings = find_context_warnings(rules, observations, history, results, undated, max_interval)
    decided = map(_combine_decisions, observations, results, warnings)
    decided = map(name_quarter, decided, (decisions.values() for decisions in results))
    return [
        result
        if judged is original
        else replace(result, features=original.features, problems=original.problems)
        for result, judged, original in zip(decided, observations, measured, strict=True)
    ]


def _apply_rules(
    rules: Mapping[str, Rule], observations: Sequence[Observation], history: History
) -> list[Decisions]:
    results: list[Decisions] = [{} for _ in observations]
    indices = [index for index, observation in enumerate(observations) if observation.is_valid]
    valid = [observations[index] for index in indices]
    for name, rule in rules.items():
        for index, decision in zip(indices, rule.decide(valid, history), strict=True):
            if decision is not None and not any(d.conclusive for d in results[index].values()):
                results[index][name] = decision
    return results


def _drop_doubted_references(observations: Sequence[Observation], results: list[Decisions]) -> None:
    """Remove each comparison whose reference any rule doubts, or block if it was suspect.

    Such a reading only lies far below its herd or baseline, which a warm herd also causes.
    """
    doubted_ids = {
        id(observation)
        for observation, decisions in zip(observations, results, strict=True)
        if any(isinstance(d, Comparison) and d.is_reading_doubted for d in decisions.values())
    }
    for decisions in results if doubted_ids else ():
        for name, decision in list(decisions.items()):
            if isinstance(decision, Comparison) and id(decision.reference) in doubted_ids:
                if decision.verdict == Verdict.SUSPECT:
                    decisions[name] = block_on_wet_reference(decision.reason)
                else:
                    del decisions[name]


def _find_blocking_rules(decisions: Decisions) -> list[str]:
    """Return the names of the rules that block `normal` at any threshold."""
    is_concluded = any(decision.conclusive for decision in decisions.values())

    def is_blocking(decision: Decision) -> bool:
        if isinstance(decision, Comparison):
            return decision.is_blocked
        is_final = decision.conclusive or not is_concluded
        return decision.verdict == Verdict.UNDETERMINED and is_final

    return [name for name, decision in decisions.items() if is_blocking(decision)]


def _combine_decisions(
    observation: Observation, decisions: Decisions, warnings: Sequence[str]
) -> Observation:
    if not decisions:
        causes = [f"{error.path.name}: {error.cause}" for error in observation.errors]
        causes = causes or [*observation.problems, *observation.missing, *warnings]
        causes = [*(causes or ["No rule had what it needs."]), *observation.context_warnings]
        reason, verdict = _prepend_measurement(observation, causes), Verdict.UNDETERMINED
        return replace(
            observation,
            verdict=verdict,
            reason=reason,
            rule=None,
            urgency=None,
            judged={},
            basis=None,
        )

    doubts = [*warnings, *observation.cautions, *observation.context_warnings]
    suspect_rules = [name for name, d in decisions.items() if d.verdict == Verdict.SUSPECT]
    normal_rules = [name for name, d in decisions.items() if d.verdict == Verdict.NORMAL]
    marginal_rules = [name for name, d in decisions.items() if getattr(d, "is_marginal", False)]
    blocking_rules = _find_blocking_rules(decisions)
    is_blocked = bool(doubts or blocking_rules)
    conditions = suspect_rules, normal_rules, is_blocked or marginal_rules
    verdict = VERDICTS[compute_verdict_index(*map(bool, conditions))]
    cause_rules = marginal_rules or blocking_rules or normal_rules
    rule = (suspect_rules[:1] or cause_rules or list(decisions))[-1]
    decision = decisions[rule]
    reason = decision.reason
    if verdict == Verdict.UNDETERMINED:
        if decision.verdict == Verdict.NORMAL or warnings:
            rule_reason = [] if decision.verdict == Verdict.NORMAL else [reason]
            reason = _prepend_measurement(observation, doubts + rule_reason)
        else:
            missing = () if cause_rules else observation.missing
            reason = " ".join([reason, *missing, *doubts])
    urgency, judged = decision.urgency, _record_margins(decisions, is_blocked)
    return replace(
        observation,
        verdict=verdict,
        reason=reason,
        rule=rule,
        urgency=urgency,
        judged=judged,
        basis=decision.basis,
    )


def _prepend_measurement(observation: Observation, sentences: Sequence[str]) -> str:
    prefix = describe_measurement(observation)
    is_stated = sentences[0].startswith(prefix.partition(" °C")[0])
    return " ".join(sentences if is_stated else [prefix, *sentences])


def _record_margins(decisions: Decisions, is_blocked: bool) -> dict[str, float]:
    """Return `Observation.judged`, from which `Margins` can apply other thresholds."""
    judged = {}
    for name, decision in decisions.items():
        key = decision.setting or name
        is_comparison = isinstance(decision, Comparison)
        if len(decisions) > 1 and decision.verdict == Verdict.SUSPECT and not is_comparison:
            judged[f"{key}:suspect"] = 1.0  # a plugin's limit may be no setting of the run
        if decision.urgency is not None:
            judged[key] = decision.urgency
            bounds = zip(("low", "high"), getattr(decision, "bounds", None) or (), strict=False)
            judged |= {f"{key}:{end}": bound for end, bound in bounds if bound != decision.urgency}
    can_clear = any(
        d.can_clear if isinstance(d, Comparison) else d.verdict != Verdict.UNDETERMINED
        for d in decisions.values()
    )
    if judged and (is_blocked or not can_clear):
        judged[BLOCKED_KEY] = 1.0
    return judged
