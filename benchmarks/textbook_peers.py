"""One peer's textbook EM on all the pairs of two CSV files: PEER A B START, where START is JSON of each field's u."""

import json
import sys

M, TOLERANCE, ITERATIONS = 0.9, 1e-4, 500


def splink(files: list[str], start: dict[str, float]) -> tuple[float, int, list[float]]:
    import duckdb
    from splink import DuckDBAPI, Linker, SettingsCreator
    from splink.comparison_library import ExactMatch

    db = duckdb.connect()
    api = DuckDBAPI(db)
    for name, file in zip("ab", files, strict=True):
        db.read_csv(file).select("rid", *start).create(name)
    settings = SettingsCreator(
        link_type="link_only",
        unique_id_column_name="rid",
        comparisons=[
            ExactMatch(name).configure(m_probabilities=[M, 1 - M], u_probabilities=[u, 1 - u])
            for name, u in start.items()
        ],
        probability_two_random_records_match=1 / db.table("b").count("*").fetchall()[0][0],
        em_convergence=TOLERANCE,
        max_iterations=ITERATIONS,
        retain_matching_columns=False,
    )
    linker = Linker([api.register(name, dataset_display_name=name) for name in "ab"], settings, log_level="ERROR")
    session = linker.training.estimate_parameters_using_expectation_maximisation(
        "1 = 1", estimate_without_term_frequencies=True, fix_u_probabilities=False
    )
    found, steps = session.core_model_settings, len(session._core_model_settings_history) - 1
    m = [each.comparison_levels[1].m_probability for each in found.comparisons]
    return found.probability_two_random_records_match, steps, m


def recordlinkage(files: list[str], start: dict[str, float]) -> tuple[float, int, list[float]]:
    import pandas as pd
    import recordlinkage as rl

    a, b = (pd.read_csv(file, usecols=list(start)) for file in files)
    compare, model = rl.Compare(), rl.ECMClassifier(atol=TOLERANCE, max_iter=ITERATIONS)
    for name in start:
        compare.exact(name, name, label=name)
    model.fit(compare.compute(rl.Index().full().index(a, b), a, b).astype("int8"))
    return model.p, len(model.kernel._logging_class_log_prior), [model.m_probs[name][1] for name in start]


if __name__ == "__main__":
    peer, *files, text = sys.argv[1:]
    p, iterations, m = {"splink": splink, "recordlinkage": recordlinkage}[peer](files, start := json.loads(text))
    fields = {name: {"m": float(value)} for name, value in zip(start, m, strict=True)}
    print(json.dumps({"p": float(p), "iterations": iterations, "fields": fields}))
