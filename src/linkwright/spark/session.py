"""The Spark session, and what Spark's failures are turned into."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from linkwright.errors import RunError, SpecError
from linkwright.work import thread_count

_CAUSE = re.compile(r"^(?:Caused by: |: )?([\w.]+(?:Error|Exception): .+)$", re.M)


def is_spark_frame(source: Any) -> bool:
    return any(
        kind.__name__ == "DataFrame" and kind.__module__.startswith("pyspark.sql") for kind in type(source).mro()
    )


def on_spark(engine: str | None, sources: Any) -> bool:
    if engine not in (None, "local", "spark"):
        raise SpecError(f'engine cannot be "{engine}". Choose from: local, spark.')
    frames = any(map(is_spark_frame, sources))
    if frames and engine == "local":
        raise SpecError("The local engine cannot read a Spark DataFrame. Pass its toArrow(), or leave out engine.")
    return frames or engine == "spark"


def session(sources: Any = ()) -> Any:
    """That of the DataFrames, or the active one, or that of spark-submit, or else a new one on this machine."""
    if missing := [name for name in ("pyspark", "pyarrow", "pandas") if not find_spec(name)]:
        raise SpecError(
            f'The Spark engine needs {" and ".join(missing)}. Install them with `pip install ".[spark]"` in '
            "Linkwright's folder, along with Java 17 or later."
        )
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    found = next((each.sparkSession for each in sources if is_spark_frame(each)), SparkSession.getActiveSession())
    if found is not None:
        if "connect" in type(found).__module__:
            raise SpecError("This is a Spark Connect session, which cannot broadcast. Run the job with spark-submit.")
        return found
    builder = SparkSession.builder
    if "PYSPARK_GATEWAY_PORT" in os.environ or SparkContext._active_spark_context:
        return builder.getOrCreate()
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=f"{home}{os.sep}bin" if home else None):
        raise SpecError(
            f"The Spark engine needs Java 17 or later, and there is none {'in JAVA_HOME' if home else 'on the PATH'}. "
            "Install it, as with `apt install default-jre-headless`, or set JAVA_HOME to its folder."
        )
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    settings: dict[str, Any] = {
        "spark.master": f"local[{thread_count()}]",
        "spark.app.name": "linkwright",
        "spark.driver.memory": "4g",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.authenticate": "true",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.executorEnv.POLARS_MAX_THREADS": "1",
    }
    try:
        return builder.config(map=settings).getOrCreate()
    except RuntimeError as error:
        raise SpecError(f"Spark did not start ({error}). Check that `java -version` shows 17 or later.") from None


@contextmanager
def explained() -> Iterator[None]:
    """Spark's own message runs to hundreds of lines, and its last cause is the one that says what to mend."""
    from py4j.protocol import Py4JJavaError
    from pyspark.errors import PySparkException

    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        cause = [str(error).strip().partition("\n")[0], *_CAUSE.findall(str(error))][-1][:400].rstrip(".")
        advice = "Spark's log has the rest"
        if "ModuleNotFoundError" in cause:
            advice = "Give the executors the same Python environment as the driver"
        elif "NOT_EXIST" in cause or "FileNotFound" in cause:
            advice = "Every executor must see the files at the same path"
        raise RunError(f"Spark failed: {cause}. {advice}.") from error
