import json
from hashlib import blake2b
from pathlib import Path

import numpy as np
import pytest

import mastiframe
from mastiframe import UsageError
from mastiframe.config.overrides import compose_config
from mastiframe.modeling.datasets.file_labels import DatasetPaths
from mastiframe.modeling.datasets.table_dataset import load_table_dataset

pytestmark = pytest.mark.training

FAST_OVERRIDES = ["classifier=lda", "folds.repeats=1", "evaluation.draws=20"]
ROW_COUNT = 300


def load_dataset(path, *overrides):
    return load_table_dataset(
        DatasetPaths.from_paths([path]), compose_config(["experiment=table", *overrides])
    )


def list_leaks(dataset):
    return [finding.text for finding in dataset.findings if finding.is_leak]


def make_noise(names, seed=0, row_count=ROW_COUNT):
    generator = np.random.default_rng(seed)
    columns = {name: generator.normal(5, 1, row_count).round(3) for name in names}
    return {"cow": np.arange(row_count)} | columns


@pytest.mark.parametrize("name", ["id", "subject", "key"])
@pytest.mark.parametrize(
    "format_id",
    [
        lambda cow, row: (-1) ** cow * 7919 * cow,
        lambda cow, row: f"{cow}.0",
        lambda cow, row: f"{cow * cow}.{cow % 3 + 1}",
        lambda cow, row: f"{cow * 7919:.6e}",
        lambda cow, row: f"{cow:0{2 + row // 60}d}",
        lambda cow, row: f"{cow}b" if cow % 9 == 0 else cow,
        lambda cow, row: "NA" if row == 7 else cow,
    ],
)
def test_table_dataset_with_repeated_id_of_any_spelling_raises(write_table, name, format_id):
    columns = make_noise("ab") | {"label": np.arange(ROW_COUNT) % 2}
    columns[name] = [format_id(row % 60, row) for row in columns.pop("cow").tolist()]
    with pytest.raises(UsageError, match=rf"data\.group={name}"):
        load_dataset(write_table(**columns))


def test_table_dataset_with_repeated_id_beside_unique_cow_column_raises(write_table):
    columns = make_noise("ab") | {"label": np.arange(ROW_COUNT) % 2}
    with pytest.raises(UsageError, match=r"data\.group=ID"):
        load_dataset(write_table(**columns, ID=columns["cow"] // 4))


def test_table_dataset_with_unique_ids_needs_no_group(write_table):
    columns = make_noise("ab") | {"label": np.arange(ROW_COUNT) % 2}
    columns |= {"id": -columns.pop("cow"), "a": columns["a"].round(1), "b": columns["b"].round(2)}
    assert load_dataset(write_table(**columns)).columns == ["a", "b"]


@pytest.mark.parametrize(
    ("rule", "sources"),
    [
        (lambda a, b, c, d: np.maximum(a, b) > 5.6, "ab"),
        (lambda a, b, c, d: np.maximum.reduce([a, b, c, d]) > 6.1, "abcd"),
        (lambda a, b, c, d: (a > 4.5) & (c < 5.5), "ac"),
        (lambda a, b, c, d: a + b + c + d > 20.5, "abcd"),
        (lambda a, b, c, d: b - d > 0.8, "bd"),
        (lambda a, b, c, d: a * b / c > 5, "abc"),
        (lambda a, b, c, d: abs(a - c) > 1, "ac"),
        (lambda a, b, c, d: np.maximum(a, b) - d > 0.8, "abd"),
        (lambda a, b, c, d: abs(a - 5) > 1, "a"),
    ],
)
def test_audit_with_multi_column_label_rule_excludes_unless_named(write_table, rule, sources):
    columns = make_noise("abcdef")
    path = write_table(**columns, label=rule(*(columns[name] for name in "abcd")).astype(int))
    dataset = load_dataset(path)
    assert (dataset.columns, list_leaks(dataset)) == ([n for n in "abcdef" if n not in sources], [])
    named = load_dataset(path, f"data.features=[{','.join(sources)}]")
    assert (named.columns, len(list_leaks(named))) == (list(sources), 1)


def test_audit_with_near_label_rule_reports_it(write_table):
    columns = make_noise("abc")
    labels = (np.maximum(columns["a"], columns["b"]) > 5.6).astype(int)
    labels[:3] = 1 - labels[:3]
    findings = load_dataset(write_table(**columns, label=labels)).findings
    assert any("a and b together give the label away" in finding.text for finding in findings)


@pytest.mark.parametrize(("row_count", "column_count"), [(20, 10), (60, 40), (300, 4)])
def test_audit_with_informative_measurements_finds_no_leak(write_table, row_count, column_count):
    names, labels = [f"x{index}" for index in range(column_count)], np.arange(row_count) % 2
    for seed in range(5):
        columns = make_noise(names, seed, row_count)
        columns["x0"] = (columns["x0"] + 1.5 * labels).round(1)
        columns["x1"] = np.maximum(columns["x1"] + 1.5 * labels, 5)  # a detection limit
        columns["x2"] = (columns["x2"] + labels).round()
        columns["x3"][: row_count // 3] = 5  # filled alike in both classes
        dataset = load_dataset(write_table(**columns, label=labels))
        assert (dataset.columns, list_leaks(dataset)) == (names, [])


@pytest.mark.parametrize(
    ("fills", "shares"),
    [
        ((5.01, 5.01), (0, 0.75)),
        ((5.01, 5.01), (0.2, 0)),
        ((5.01, 5.01), (0.2, 0.7)),
        ((4.98, 5.03), (0.3, 0.3)),
        ((-999, -999), (0, 0.2)),
        ((0, 0), (0.4, 0.05)),
    ],
)
@pytest.mark.parametrize("decimals", [2, 3])
def test_audit_with_class_specific_fill_value_excludes_unless_named(
    write_table, fills, shares, decimals
):
    columns, labels = make_noise("ab"), np.arange(ROW_COUNT) % 2
    is_filled = np.linspace(0, 1, ROW_COUNT) < np.take(shares, labels)
    columns["a"] = np.where(is_filled, np.take(fills, labels), columns["a"].round(decimals))
    path = write_table(**columns, label=labels)
    dataset = load_dataset(path)
    assert dataset.columns == ["b"]
    assert any(
        f"a has a fill value that marks a class: it is {fills[0]}" in f.text
        for f in dataset.findings
    )
    assert len(list_leaks(load_dataset(path, "data.features=[a,b]"))) == 1


@pytest.mark.slow
def test_evaluate_with_leak_marks_outputs_not_sound(run_cli, write_table):
    columns, labels = make_noise("ab"), np.arange(ROW_COUNT) % 2
    clean_path = write_table("clean.csv", **columns, label=labels)
    columns["a"] = np.where(labels & (columns["cow"] < 150), "", columns["a"].astype(str))
    for name, path, leak_count in (
        ("leaky", write_table(**columns, label=labels), 1),
        ("ok", clean_path, 0),
    ):
        result = run_cli("evaluate", path, "--out", name, *FAST_OVERRIDES)
        assert json.loads(Path(name, "metrics.json").read_text())["leaks"]["value"] == leak_count
        texts = [
            result.out,
            *(Path(name, f).read_text("utf-8") for f in ("report.html", "audit.txt")),
        ]
        assert ["not sound" in text.lower() for text in texts] == [bool(leak_count)] * 3
    assert "a is blank in 50% of mastitic and 0% of healthy" in Path("leaky/audit.txt").read_text()


def test_audit_with_farm_confounder_is_leak_unless_held_out(write_table):
    columns, farms = make_noise("ab"), np.arange(ROW_COUNT) % 4
    labels = np.random.default_rng(1).random(ROW_COUNT) < np.where(farms % 2, 0.8, 0.2)
    path = write_table(**columns | {"a": columns["a"] + 3 * (farms % 2)}, farm=farms, label=labels)
    leak_counts = [
        mastiframe.evaluate(path, overrides=[*FAST_OVERRIDES, f"folds.kind={kind}"])["leaks"][
            "value"
        ]
        for kind in ("cow", "farm")
    ]
    assert leak_counts == [1, 0]


def test_audit_with_ignored_cow_column_is_leak(write_table, build_herd_columns):
    [leak] = list_leaks(load_dataset(write_table(**build_herd_columns()), "data.group=none"))
    assert "data.group=cow" in leak


def test_table_dataset_with_oversampled_rows_merges_groups(write_table):
    columns = make_noise("abc", row_count=60) | {"label": np.arange(60) % 2}
    columns = {name: np.tile(values, 4) for name, values in columns.items() if name != "cow"}
    assert load_dataset(write_table(**columns), "data.group=none").groups.max() + 1 == 60


def test_evaluate_with_same_id_on_two_farms_counts_two_cows(
    write_table, build_herd_columns, tmp_path
):
    columns = build_herd_columns() | {"cow": np.tile(np.repeat(np.arange(30), 3), 2)}
    path = write_table(**columns, farm=np.repeat(["A", "B"], 90))
    metrics = mastiframe.evaluate(path, tmp_path / "out", overrides=FAST_OVERRIDES)
    assert metrics["per_cow"]["count"]["value"] == 60
    reused = [*FAST_OVERRIDES, "seed=5", f"folds.file={tmp_path / 'out/folds.csv'}"]
    assert mastiframe.evaluate(path, overrides=reused)["auc"]["value"] == metrics["auc"]["value"]
    assert (
        mastiframe.evaluate(path, overrides=[*FAST_OVERRIDES, "folds.kind=farm"])["auc"]["value"]
        > 0.8
    )


@pytest.fixture
def evaluate_new_rows(write_table, build_herd_columns, tmp_path):
    """Train on cows `001` to `040` of farm A; return a function that scores other rows."""
    cows = np.repeat(np.arange(1, 41), 3)
    path = write_table(
        **build_herd_columns(cows=40) | {"cow": [f"{cow:03d}" for cow in cows], "farm": ["A"] * 120}
    )
    model = mastiframe.train(
        path, tmp_path / "model", overrides=[*FAST_OVERRIDES, "fit.validate=false"]
    )

    def evaluate_rows(spelling, *overrides, seed=1, **columns):
        columns |= build_herd_columns(cows=40, seed=seed) | {
            "cow": [spelling.format(cow) for cow in cows]
        }
        return mastiframe.evaluate(
            write_table("new.csv", **columns), model=model, overrides=overrides
        )

    return evaluate_rows


def test_fingerprints_with_other_ids_match_training_cows(evaluate_new_rows):
    for spelling, options in (
        ("{}", {}),
        ("{}.0", {"farm": ["a"] * 120}),
        ("renamed {}", {"seed": 0, "farm": ["B"] * 120}),
    ):
        with pytest.raises(UsageError, match="trained on all of these cows"):
            evaluate_new_rows(spelling, **options)
    assert evaluate_new_rows("{}", "data.split=all")["leaks"]["value"] == 1
    assert evaluate_new_rows("{}", farm=["B"] * 120)["count"]["value"] == 120


@pytest.mark.parametrize(
    ("stored", "given"), [("{:03d}", "{}"), ("{}", "{:04d}"), ("{}.0", "{}"), ("DE {}", "de{}")]
)
def test_fingerprints_in_format_1_match_other_spellings(evaluate_new_rows, tmp_path, stored, given):
    digests = (blake2b(stored.format(cow).encode(), digest_size=8).digest() for cow in range(1, 31))
    np.save(tmp_path / "model/seen.npy", np.array(list(map(int.from_bytes, digests)), np.uint64))
    assert evaluate_new_rows(given)["count"]["value"] == 30


@pytest.mark.slow
def test_evaluate_with_fault_tables_reports_no_inflated_metric(real_data):
    directory = real_data / "faults/tables"
    forest = [*FAST_OVERRIDES, "classifier=random_forest"]
    assert mastiframe.evaluate(directory / "imputed.csv", overrides=forest)["auc"]["value"] < 0.6
    for name, overrides, message in (
        ("signed_id", [], r"data\.group=id"),
        ("two_scc", ["data.label=label"], "l_scc and r_scc together give the label"),
        ("control", ["data.label=Control"], r"data\.positive"),
    ):
        with pytest.raises(UsageError, match=message):
            mastiframe.evaluate(directory / f"{name}.csv", overrides=overrides)


@pytest.mark.parametrize(
    ("name", "column_count"),
    [
        ("clinical_mastitis_cows_v1", 14),
        ("clinical_mastitis_cows_v2", 14),
        ("clinical_sensors", 10),
        ("test_day_herd", 2),
    ],
)
def test_audit_with_real_tables_keeps_measurements(real_data, name, column_count):
    dataset = load_dataset(real_data / f"tables/{name}.csv")
    assert (len(dataset.columns), list_leaks(dataset)) == (column_count, [])


@pytest.mark.parametrize(
    ("rule", "sources"),
    [
        (lambda x: (x[:3] > 5.2).sum(axis=0) >= 2, "abc"),
        (lambda x: (x[:4] > 5.6).sum(axis=0) >= 2, "abcd"),
        (lambda x: (x[:5] > 5).sum(axis=0) >= 3, "abcde"),
        (lambda x: x[0] > np.where(x[1] < 4.6, 4.7, 5.7), "ab"),
    ],
)
def test_audit_with_voting_label_rule_excludes_columns(write_table, rule, sources):
    columns = make_noise("abcdef")
    labels = rule(np.array([columns[name] for name in "abcdef"])).astype(int)
    dataset = load_dataset(write_table(**columns, label=labels))
    assert dataset.columns == [name for name in "abcdef" if name not in sources]


@pytest.mark.parametrize(
    ("row_count", "informative_names", "effect_size"),
    [(16, "a", 4), (60, "a", 4), (60, "ab", 2.5), (60, "abc", 2), (60, "abcd", 2.5)],
)
def test_audit_with_few_cows_keeps_strong_measurements(
    write_table, row_count, informative_names, effect_size
):
    labels = np.arange(row_count) % 2
    for seed in range(12):
        columns = make_noise("abcde", seed, row_count)
        columns |= {name: columns[name] + effect_size * labels for name in informative_names}
        if effect_size < 3 and columns["a"][labels == 0].max() < columns["a"][labels == 1].min():
            continue  # a rare sample that no test can tell from a threshold on `a`
        dataset = load_dataset(write_table(**columns, label=labels))
        assert (dataset.columns, list_leaks(dataset)) == (list("abcde"), [])


def test_audit_with_few_cows_excludes_separating_cell_count(write_table):
    counts = np.array([20, 35, 50, 60, 80, 110, 300, 450, 600, 800, 1200, 2500])
    columns = make_noise("a", row_count=12) | {"scc": counts, "label": (counts > 200).astype(int)}
    assert load_dataset(write_table(**columns)).columns == ["a"]


@pytest.mark.parametrize(
    ("name", "spelling"), [("sample", "{}_{}"), ("cow", "C{}-v{}"), ("code", "{}/2026-01-0{}")]
)
def test_table_dataset_with_sample_ids_groups_by_prefix(write_table, name, spelling):
    columns = make_noise("ab") | {"label": np.arange(ROW_COUNT) % 2}
    columns[name] = [spelling.format(row // 5, row % 5 + 1) for row in columns.pop("cow")]
    path = write_table(**columns)
    assert load_dataset(path).groups.max() + 1 == 60
    assert load_dataset(path, "data.group=none").groups.max() + 1 == ROW_COUNT


@pytest.mark.parametrize(
    ("ids", "copied_row_count"),
    [(np.arange(40) ** 2 + 100, 0), (np.arange(40) + 276_000_512_345_000, 0), (np.arange(40), 1)],
)
def test_fingerprints_with_renamed_farm_match_training_cows(
    write_table, build_herd_columns, tmp_path, ids, copied_row_count
):
    training = build_herd_columns(cows=40) | {"cow": np.repeat(ids, 3)}
    path = write_table(**training, farm=["North"] * 120)
    model = mastiframe.train(
        path, tmp_path / "model", overrides=[*FAST_OVERRIDES, "fit.validate=false"]
    )
    later = build_herd_columns(cows=40, seed=1) | {"cow": training["cow"]}
    for name, values in later.items():
        values[:copied_row_count] = training[name][:copied_row_count]
    with pytest.raises(UsageError, match="trained on all of these cows"):
        mastiframe.evaluate(write_table("new.csv", **later, farm=["North Farm"] * 120), model=model)


def test_table_dataset_with_dry_quarter_keeps_negative_label(write_table):
    columns = make_noise("ab", row_count=80) | {"CMT LF": ["N", "2", "N", "dry"] * 20}
    dataset = load_dataset(write_table(**columns, **{"CMT RF": ["dry", "dry", "", "dry"] * 20}))
    assert dataset.labels.tolist() == [0, 1] * 20
