"""Each check of the plugin test kit fails for a component with the fault that it looks for."""

import numpy as np
import pytest

import mastiframe
from mastiframe import Extraction, Frame, InputError, Recording
from mastiframe.config import registry
from mastiframe.config.plugin_loading import get_plugin_manager
from mastiframe.plugins.classifiers.rule import ThresholdRule
from mastiframe.sdk import Identification, IdentitySource, ManifestEntry, TagRead
from mastiframe.testing import checks, identifier_checks, parametrize_with_checks
from mastiframe.testing.subject import Subject
from mastiframe.testing.synthetic_frames import make_scene


class PaddedRecording(Recording):
    def __len__(self):
        return 1

    def read_frame(self, index):
        levels = np.frombuffer(self.path.read_bytes()[3:].ljust(64)[:64], np.uint8)
        return Frame(levels.reshape(8, 8).astype(np.float32), path=self.path)


class PaddingSource:
    priority = 1

    def accepts(self, head):
        return head.startswith(b"COW")

    def open(self, path):
        return PaddedRecording(path, "padded")


class RaisingSource(PaddingSource):
    def open(self, path):
        if path.stat().st_size != 67:
            raise InputError(path, "is cut off")
        return super().open(path)


class ReportingSource(PaddingSource):
    def open(self, path):
        return PaddedRecording(path, "padded", "is cut off" if path.stat().st_size < 67 else None)


class UncheckedTableSource:
    def read(self, path, options):
        return mastiframe.Sheet(path, {"cow": ["1"]}, [2])


class ConstantExtractor:
    def extract(self, clips):
        return Extraction({"udder_c": 37.0})


class NonPersistentExtractor:
    """Its `load` reads nothing that its `save` wrote."""

    def load(self, directory):
        self.offset = getattr(self, "offset", 0 if directory else 1)

    def save(self, directory): ...

    def extract(self, clips):
        return Extraction({"mean": float(clips[0][0][0].image.mean()) + self.offset})


class DestructiveSegmenter:
    trusted = False

    def segment(self, frames):
        for frame in frames:
            frame.image[:] = 0
        return [np.zeros(frame.shape, np.uint8) for frame in frames]


class EmptyRule:
    def decide(self, observations, history):
        return []


class ConstantSimulator:
    def outlined_frame(self, seed):
        return make_scene()


class StemIdentifier:
    source = IdentitySource.PLUGIN

    def identify_file(self, path, inputs):
        return ManifestEntry(path, path.stem)


class PositionIdentifier:
    """It names passages by their position in the list, whatever the log holds."""

    source = IdentitySource.PLUGIN

    def identify_passages(self, observations, inputs):
        reads = [TagRead(str(i), str(i), item.time) for i, item in enumerate(observations)]
        return Identification(reads, None)


class FutureMeanExtractor:
    history_days = 1

    def extract_history(self, columns, timeline):
        return {"centered": np.nan_to_num(columns["a"] - columns["a"].mean())}


class InconsistentFlagsRule(ThresholdRule):
    def decide(self, observations, history):
        return ThresholdRule(0.9).decide(observations, history)


@pytest.fixture
def run_check(monkeypatch, tmp_path):
    monkeypatch.setattr(registry, "_from_python", {})
    (sample := tmp_path / "sample.cow").write_bytes(b"COW" + bytes([37] * 64))

    def register_and_check(kind, factory, check):
        mastiframe.register(kind, "subject", factory, score_only=factory is InconsistentFlagsRule)
        check(Subject(registry.get_components(kind)["subject"], sample, ()), tmp_path)

    return register_and_check


@pytest.mark.parametrize(
    ("kind", "factory", "check", "message"),
    [
        ("source", PaddingSource, checks.check_source_rejects_damage, "47 % of its sample"),
        ("source", UncheckedTableSource, checks.check_source_rejects_damage, "random bytes"),
        ("extractor", ConstantExtractor, checks.check_extractor_features, "the same features"),
        ("extractor", ConstantExtractor, checks.check_extractor_empty_input, "of no pixels"),
        ("extractor", NonPersistentExtractor, checks.check_extractor_features, "mean"),
        ("segmenter", DestructiveSegmenter, checks.check_segmenter_masks, "changed"),
        ("rule", EmptyRule, checks.check_rule_empty_input, "0 == 3"),
        ("rule", InconsistentFlagsRule, checks.check_rule_decisions, "`flags` disagrees"),
        ("extractor", FutureMeanExtractor, checks.check_extractor_features, "later days"),
        ("extractor", FutureMeanExtractor, checks.check_extractor_empty_input, "no reading has"),
        (
            "identifier",
            StemIdentifier,
            identifier_checks.check_identifier_without_evidence,
            "counter",
        ),
        ("identifier", PositionIdentifier, identifier_checks.check_identifier_names, "the order"),
        (
            "identifier",
            PositionIdentifier,
            identifier_checks.check_identifier_without_evidence,
            "log",
        ),
        ("simulator", ConstantSimulator, checks.check_simulator_seed, "ignored"),
    ],
)
def test_check_faulty_component_fails(run_check, kind, factory, check, message):
    with pytest.raises(AssertionError, match=message):
        run_check(kind, factory, check)


@pytest.mark.parametrize("factory", [RaisingSource, ReportingSource])
def test_source_check_raised_or_reported_damage_passes(run_check, factory):
    run_check("source", factory, checks.check_source_rejects_damage)


def test_check_hooks_undecorated_hook_fails(monkeypatch, tmp_path):
    checks.check_hooks("mastiframe", tmp_path)
    plugin = get_plugin_manager().get_plugin("mastiframe:labels")
    monkeypatch.setattr(plugin, "mastiframe_rules", lambda: [], raising=False)
    with pytest.raises(AssertionError, match="mastiframe_rules"):
        checks.check_hooks("mastiframe", tmp_path)


@pytest.mark.parametrize("parameter", ["samples", "overrides", "expected_failures"])
def test_parametrize_with_checks_unknown_name_raises(parameter):
    with pytest.raises(ValueError, match="nothing named flyr"):
        parametrize_with_checks("mastiframe", **{parameter: {"flyr": "x"}})
