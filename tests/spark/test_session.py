import pytest

import linkwright as lw
from linkwright.spark import session


def test_without_pyspark_the_message_names_the_extra(noisy, monkeypatch):
    monkeypatch.setattr(session, "find_spec", lambda name: name != "pyspark")
    with pytest.raises(lw.SpecError, match=r"needs pyspark.*\[spark\]"):
        lw.link(noisy.a, noisy.b, engine="spark")


def test_without_java_the_message_says_what_to_install(noisy, monkeypatch, tmp_path):
    pyspark = pytest.importorskip("pyspark")
    monkeypatch.setattr("pyspark.sql.SparkSession.getActiveSession", lambda: None)
    monkeypatch.setattr(pyspark.SparkContext, "_active_spark_context", None)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(lw.SpecError, match="Java 17.*none in JAVA_HOME.*default-jre-headless"):
        lw.link(noisy.a, noisy.b, engine="spark")


def test_an_unknown_engine_is_refused(noisy):
    with pytest.raises(lw.SpecError, match="Choose from: local, spark"):
        lw.dedupe(noisy.a, engine="dask")
