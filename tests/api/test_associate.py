from pathlib import Path

import numpy as np
import pytest

import mastiframe

pytestmark = [pytest.mark.slow, pytest.mark.training]

CMT = ["positive"] * 20 + ["negative"] * 20 + ["positive"] * 16 + ["negative"] * 29
ON_A = np.arange(85) < 40


def compute_effects(path, *overrides):
    result = mastiframe.associate(path, overrides=overrides)
    return {effect.name: effect for effect in result.effects}, " ".join(result.notes)


def test_associate_published_ration_contrast_is_reproduced_and_confounded(write_table):
    columns = {"ration": np.where(ON_A, "A", "B"), "protein": np.where(ON_A, 16.13, 15.02)}
    effects, notes = compute_effects(
        write_table(cow=range(85), CMT=CMT, farm=np.where(ON_A, 1, 2), **columns)
    )
    ration = effects["ration: a against b"]
    assert ration.groups == "20 of 40 against 16 of 45"
    assert (round(ration.p_logistic, 3), round(ration.p_fisher, 3)) == (0.180, 0.195)
    assert round(ration.p, 2) == 0.18
    # For two groups, Firth's estimate adds a half to effect count.
    assert ration.odds_ratio == pytest.approx(20.5 / 20.5 / (16.5 / 29.5), rel=1e-3)
    assert "ration and farm cannot be told apart" in notes
    path = write_table(cow=range(85), CMT=CMT, **columns)
    published = compute_effects(path, "associate.method=published_l1")[0]["protein"]
    assert published.p == pytest.approx(0.18256, abs=0.005)


def test_associate_planted_effect_is_significant(run_cli, write_table):
    rng, is_positive = np.random.default_rng(0), np.array(CMT) == "positive"
    noise = {f"marker {index}": rng.normal(size=85).round(3) for index in range(12)}
    counts = [
        f"{n:,.0f}" if n > 90e3 else "<90,000" for n in 10 ** rng.normal(5 + 0.6 * is_positive, 0.3)
    ]
    path = write_table(
        cow=range(85), CMT=CMT, LDH=rng.normal(1.2 * is_positive).round(3), SCC=counts, **noise
    )
    effects, notes = compute_effects(path)
    assert {name for name, effect in effects.items() if effect.p_adjusted < 0.05} == {
        "LDH",
        "log10 SCC",
    }
    assert effects["LDH"].p_adjusted == pytest.approx(13 * effects["LDH"].p)
    assert "CMT agrees with SCC" in notes and "doubt" not in notes
    assert run_cli("associate", path, "--out", "out").status == 0
    assert Path("out/report.html").read_text(encoding="utf-8").count("<svg") == 14


def test_associate_complete_separation_gives_finite_estimate(write_table):
    path = write_table(cow=range(20), label=[0] * 10 + [1] * 10, marker=np.arange(20) * 1.5)
    marker = compute_effects(path)[0]["marker"]
    assert 1 < marker.low < marker.odds_ratio < marker.high < np.inf
    assert marker.odds_ratio < 1000
    assert marker.p < 0.001 and marker.p_logistic is None


def test_associate_repeated_rows_keep_the_p_value(write_table, build_herd_columns):
    once = build_herd_columns(visits=1, effect=0.5)
    again = {name: np.repeat(values, 5) for name, values in once.items()}
    first, second = (
        compute_effects(write_table(**columns))[0]["warmth"].p for columns in (once, again)
    )
    assert second == pytest.approx(first, rel=1e-3)


def test_associate_two_rations_give_counts_nutrients_and_charts(tmp_path):
    import pandas as pd

    ration = np.where(ON_A, "$A$ <b>", "B")
    nutrients = {"protein": np.where(ON_A, 16.13, 15.02), "TDN": np.where(ON_A, 71.51, 71.77)}
    frame = pd.DataFrame({"cow": range(85), "CMT": CMT, "ration": ration} | nutrients)
    result = mastiframe.associate(frame, tmp_path / "out")
    [rations] = result.rations
    assert rations.counts.to_numpy().tolist() == [[20, 20], [29, 16]]
    assert rations.nutrients.loc["B"].tolist() == pytest.approx([15.02, 71.77])
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert page.count("<svg") == 4
    assert all(text in page for text in ("50.0%", "35.6%", "16.13", "$A$ &lt;b&gt;"))
    assert repr(result) == "<Associations of 3 variables with CMT; 0 significant at 0.05>"
    assert result.to_frame().set_index("name").loc["TDN", "p_fisher"] == pytest.approx(
        0.195, abs=1e-3
    )


def test_associate_table_model_uses_its_verdicts(write_table, build_herd_columns, tmp_path):
    import pandas as pd

    overrides = {"classifier": "lda", "fit.validate": False, "data.features": ["warmth"]}
    model = mastiframe.train(
        write_table(**build_herd_columns()), tmp_path / "m", overrides=overrides
    )
    columns = build_herd_columns(seed=1, visits=1, cows=90)
    columns["label"] = (columns["noise"] > 0).astype(int)
    result = mastiframe.associate(write_table("new.csv", **columns), model=model)
    assert mastiframe.associate(pd.DataFrame(columns), model=model).notes == result.notes
    assert (result.effects[0].name, result.against_label.effects[0].name) == ("warmth", "noise")
    assert "The model reads warmth" in result.notes[1]
    with pytest.raises(mastiframe.UsageError, match="give only the table"):
        mastiframe.associate([tmp_path / "new.csv", tmp_path], model=model)


def test_associate_images_are_matched_by_cow_and_undetermined_rows_left_out(
    write_table, write_recording, build_celsius, input_directory
):
    for cow in range(1, 13):
        celsius = build_celsius(37, 38.9 if cow > 6 else 37.1)
        write_recording(f"{cow}_left.seq", celsius, shows="eye" if cow == 1 else None)
    cows = [14, *range(12, 0, -1)]
    path = write_table(cow=[f"{cow:03d}" for cow in cows], LDH=[3.5 * cow**2 for cow in cows])
    overrides = ["segmenter=labels", "rule=udder_minus_eye"]
    result = mastiframe.associate([path, input_directory], overrides=overrides)
    assert "6 suspect, 5 normal, 1 undetermined, 1 not screened" in result.notes[0]
    [effect] = result.effects
    assert (effect.count, effect.low > 1, result.against_label) == (11, True, None)
