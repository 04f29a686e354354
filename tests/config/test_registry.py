import ast
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mastiframe
from mastiframe import Component, Decision, Extraction, Frame, Recording, Verdict, hookimpl
from mastiframe.config.plugin_loading import get_plugin_manager


class Digits(Recording):
    def __len__(self):
        return 1

    def read_frame(self, index):
        return Frame(np.full((8, 8), float(self.path.read_text()[3:]), np.float32), path=self.path)


class DigitSource:
    priority = 1

    def accepts(self, head):
        return head.startswith(b"COW")

    def open(self, path):
        return Digits(path, "digits")


class Everything:
    trusted = True

    def segment(self, frames):
        return [np.full(frame.shape, mastiframe.UDDER, np.uint8) for frame in frames]


class Mean:
    def extract(self, clips):
        mean = float(np.mean([frame.celsius for frame, _ in clips[0]]))
        return Extraction({"mean_c": mean}, cautions=("It is cold.",) * (mean < 30))


class ByMean:
    def __init__(self, above_c=38.5):
        self.above_c = above_c

    def decide(self, observations, history):
        verdicts = (Verdict.NORMAL, Verdict.SUSPECT)
        is_above = (item.features["mean_c"] > self.above_c for item in observations)
        return [Decision(verdicts[item], "mean") for item in is_above]


class ThirdParty:
    @hookimpl
    def mastiframe_sources(self):
        return [Component("digits", DigitSource, "")]

    @hookimpl
    def mastiframe_segmenters(self):
        return [Component("everything", Everything, "")]

    @hookimpl
    def mastiframe_extractors(self):
        return [Component("mean", Mean, "")]

    @hookimpl
    def mastiframe_rules(self):
        return [Component("by_mean", ByMean, "")]


@pytest.fixture
def register_third_party():
    names = []
    yield lambda name: names.append(get_plugin_manager().register(ThirdParty(), name))
    for name in names:
        get_plugin_manager().unregister(name=name)


def test_screen_third_party_stages_decide(register_third_party, input_directory):
    register_third_party("third_party")
    for name, celsius in (("a", 39), ("b", 37), ("c", 20)):
        (input_directory / name).write_text(f"COW{celsius}")
    stages = ["segmenter=everything", "extractor=mean"]

    def screen_verdicts(*rule):
        return {
            c.cow: c.verdict for c in mastiframe.screen(input_directory, overrides=[*stages, *rule])
        }

    expected = {"a": "suspect", "b": "normal", "c": "undetermined"}
    assert screen_verdicts("rule=by_mean") == expected
    assert screen_verdicts("rule=by_mean", "rule.above_c=50")["a"] == "normal"
    # The first rule lacks its inputs, so the second decides.
    assert screen_verdicts("rule.name=[udder_minus_eye,by_mean]") == expected


def test_screen_component_error_affects_one_file(register_third_party, input_directory):
    register_third_party("third_party")
    (input_directory / "a").write_text("COW37")
    (input_directory / "b").write_text("COWwarm")
    a, b = mastiframe.screen(input_directory, overrides=["segmenter=everything"])
    assert (a.udder_c, b.udder_c) == (37, None)
    assert "could not be measured (ValueError" in b.reason


def test_list_plugins_duplicate_name_reports_both_packages(register_third_party):
    register_third_party("one")
    register_third_party("other")
    with pytest.raises(mastiframe.UsageError, match="both one and other"):
        mastiframe.list_plugins()


def test_list_plugins_failing_hook_is_logged_and_skipped(caplog):
    class Broken:
        @hookimpl
        def mastiframe_rules(self):
            raise ImportError("no module named driver")

    get_plugin_manager().register(Broken(), "their-package:broken")
    assert "udder_minus_eye" in {item.name for item in mastiframe.list_plugins()}
    assert "their-package:broken" in caplog.text


@pytest.mark.parametrize("arguments", [["--help"], ["plugins"]])
def test_help_and_plugins_import_no_heavy_library(arguments, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "mastiframe", *arguments]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "mastiframe.cli" in imported
    assert not imported & {"torch", "sklearn", "numpy", "hydra"}
    assert arguments != ["--help"] or not imported & {"msgspec", "pluggy", "yaml"}


@pytest.mark.training
def test_root_exports_match_type_checking_imports():
    tree = ast.parse(Path(mastiframe.__file__).read_text(encoding="utf-8"))
    conditionals = (node for node in tree.body if isinstance(node, ast.If))
    [type_checking] = [node for node in conditionals if ast.unparse(node.test) == "TYPE_CHECKING"]
    names = {alias.name for statement in type_checking.body for alias in statement.names}
    assert names == set(mastiframe.__all__)
    assert all(getattr(mastiframe, name) is not None for name in names)


@pytest.mark.slow
@pytest.mark.training
def test_core_imports_no_plugin(tmp_path):
    program = (
        "import sys, mastiframe, mastiframe.cli.dispatch\n"
        "[getattr(mastiframe, name) for name in mastiframe.__all__]\n"
        "print([name for name in sys.modules if name.startswith('mastiframe.plugins')])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path).strip() == b"[]"


@pytest.fixture
def register_plugin():
    """Return a function that registers a plugin class, and returns item rule's package."""

    def list_rules(plugin_class):
        get_plugin_manager().register(plugin_class(), "third_party:plugin")
        return {c.name: c.package for c in mastiframe.list_plugins() if c.kind == "rule"}

    yield list_rules
    get_plugin_manager().unregister(name="third_party:plugin")


def test_register_misspelled_or_undecorated_hook_warns(register_plugin, caplog):
    class Misspelled:
        @hookimpl
        def mastiframe_rule(self): ...

        def mastiframe_sources(self): ...

        @hookimpl(optionalhook=True)
        def mastiframe_of_a_later_version(self): ...

    register_plugin(Misspelled)
    misspelled, undecorated = caplog.messages
    assert "third_party:plugin, mastiframe_rule is not a hook" in misspelled
    assert "mastiframe_rules" in misspelled
    assert "mastiframe_sources is never called" in undecorated


class Wrapper:
    @hookimpl(wrapper=True)
    def mastiframe_rules(self):
        results = yield
        kept = [[item for item in result if item.name != "left_right"] for result in results]
        return [*kept, [Component("by_mean", ByMean, "")]]


class OldStyleWrapper:
    @hookimpl(hookwrapper=True)
    def mastiframe_rules(self):
        results = (yield).get_result()
        results[:] = [item for result in results for item in result if item.name != "left_right"]
        results.append(Component("by_mean", ByMean, ""))


@pytest.mark.parametrize("plugin_class", [Wrapper, OldStyleWrapper])
def test_hook_wrapper_adds_and_removes_components(register_plugin, plugin_class):
    packages = register_plugin(plugin_class)
    assert (packages["by_mean"], packages["udder_minus_eye"]) == ("third_party", "mastiframe")
    assert "left_right" not in packages


class FailingWrapper:
    @hookimpl(wrapper=True)
    def mastiframe_rules(self):
        (yield).clear()
        raise KeyError("no driver")


class ReturnsClasses:
    @hookimpl
    def mastiframe_rules(self):
        return [ByMean]


@pytest.mark.parametrize("plugin_class", [FailingWrapper, ReturnsClasses])
def test_hook_failure_keeps_other_components(register_plugin, plugin_class, caplog):
    assert register_plugin(plugin_class)["udder_minus_eye"] == "mastiframe"
    assert "Skipping the plugin third_party:plugin" in caplog.text
