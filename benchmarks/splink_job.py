"""One Splink job on DuckDB, from CSV files to links.csv or clusters.csv."""

import argparse
from pathlib import Path

import duckdb
from splink import DuckDBAPI, Linker, SettingsCreator
from splink_recipes import RECIPES, Recipe

LINK_AT, CLUSTER_AT, SWEEP_FROM = 0.5, 0.9, 1e-6


def load(db: duckdb.DuckDBPyConnection, files: list[Path]) -> list:
    """Splink needs the same columns in every table."""
    sources = [db.read_csv(str(file), all_varchar=True) for file in files]
    shared = [column for column in sources[0].columns if all(column in source.columns for source in sources)]
    api, tables = DuckDBAPI(db), []
    for name, source in zip("ab", sources, strict=False):
        source.select(*shared).create(name)
        tables.append(api.register(name, dataset_display_name=name))
    return tables


def train(tables: list, recipe: Recipe) -> Linker:
    settings = SettingsCreator(
        link_type="link_only" if len(tables) == 2 else "dedupe_only",
        unique_id_column_name="rid",
        comparisons=recipe.comparisons,
        blocking_rules_to_generate_predictions=recipe.blocking,
        retain_matching_columns=False,
    )
    linker = Linker(tables, settings, log_level="ERROR")
    linker.training.estimate_probability_two_random_records_match(recipe.certain, recall=recipe.recall)
    linker.training.estimate_u_using_random_sampling(max_pairs=1e7, seed=1)
    for rule in recipe.training:
        linker.training.estimate_parameters_using_expectation_maximisation(
            rule, estimate_without_term_frequencies=True, max_pairs=1e6
        )
    return linker


def pairs(db: duckdb.DuckDBPyConnection, linker: Linker, threshold: float, once: str) -> duckdb.DuckDBPyRelation:
    """Pairs above the threshold that are the best of their record on each side in `once`.

    This SQL is quicker than Splink's own clustering by single best links.
    """
    scored = linker.inference.predict(threshold_match_probability=threshold).physical_name
    best = [f"row_number() over (partition by id_{side} order by weight desc, id_a, id_b) = 1" for side in once]
    return db.sql(
        f"select rid_l id_a, rid_r id_b, match_weight weight, match_probability probability from {scored} "
        + (f"qualify {' and '.join(best)}" if best else "")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", choices=RECIPES)
    parser.add_argument("out", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--duplicates", action="store_true", help="B repeats people, so A's rows may link many times")
    parser.add_argument("--sweep", action="store_true", help="write weak pairs too, with the model of an earlier job")
    args = parser.parse_args()

    db = duckdb.connect()
    tables, model = load(db, args.files), str(args.out / "model.json")
    once = "" if len(tables) == 1 else "b" if args.duplicates else "ab"
    if args.sweep:
        linker = Linker(tables, model, log_level="ERROR")
        pairs(db, linker, SWEEP_FROM, once).write_parquet(str(args.out / "pairs.parquet"))
        return

    args.out.mkdir(parents=True, exist_ok=True)
    linker = train(tables, RECIPES[args.recipe])
    linker.misc.save_model_to_json(model, overwrite=True)
    if once:
        pairs(db, linker, LINK_AT, once).write_csv(str(args.out / "links.csv"))
    else:
        scored = linker.inference.predict(threshold_match_probability=CLUSTER_AT)
        clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(scored, CLUSTER_AT).physical_name
        db.sql(f"select rid as id, cluster_id as cluster from {clusters}").write_csv(str(args.out / "clusters.csv"))


if __name__ == "__main__":
    main()
