"""One job for spark-submit, from two CSV files to links: TOOL OUT A B [MODEL]."""

import sys
import time
from pathlib import Path


def linkwright(out: str, a: str, b: str, model: str | None = None) -> None:
    import linkwright as lw

    start = time.perf_counter()

    def progress(stage: str, _: float | None) -> None:
        print(f"{time.perf_counter() - start:6.1f} s  {stage}", flush=True)

    lw.link(a, b, id="rid", model=model, engine="spark", progress=progress).save(out)


def splink(out: str, a: str, b: str) -> None:
    """The recipe, training and choice of links of splink_job.py, with Splink's default way of saving its steps."""
    from pyspark.sql import SparkSession
    from splink import SparkAPI
    from splink_job import LINK_AT, train
    from splink_recipes import REGISTER

    spark = SparkSession.builder.config("spark.sql.warehouse.dir", str(Path(out, "warehouse"))).getOrCreate()
    spark.sparkContext.setCheckpointDir(str(Path(out, "steps")))
    api, tables = SparkAPI(spark_session=spark), []
    for name, file in zip("ab", (a, b), strict=True):
        # Splink reads its inputs many times, so they are parsed once.
        tables.append(api.register(spark.read.csv(file, header=True).persist(), dataset_display_name=name))
    scored = train(tables, REGISTER).inference.predict(threshold_match_probability=LINK_AT).physical_name
    rank = "row_number() over (partition by rid_{0} order by match_weight desc, rid_l, rid_r) rank_{0}"
    spark.sql(
        "select rid_l id_a, rid_r id_b, match_weight weight, match_probability probability "
        f"from (select *, {rank.format('l')}, {rank.format('r')} from {scored}) where rank_l = 1 and rank_r = 1"
    ).write.csv(str(Path(out, "links")), header=True)


if __name__ == "__main__":
    {"linkwright": linkwright, "splink": splink}[sys.argv[1]](*sys.argv[2:])
