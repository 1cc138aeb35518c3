"""Finding or starting a Spark session, and leaving it as it was."""

import importlib.util
import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from assay.core.config.resources import ResourceOptions
from assay.core.errors import ConfigError, needs_extra
from assay.core.overrides import environment, silenced
from assay.core.redaction import redact, redact_setting
from assay.core.system.support import refuse_on_windows
from assay.data.engines.session import Session

_INSTALL_JAVA = "Spark needs Java 17 or newer: install one, such as openjdk-17-jre-headless, or set JAVA_HOME to it."
_QUERY_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.caseSensitive": "false",
    # As in DuckDB, what can't be computed is null, which the checks then report by row.
    "spark.sql.ansi.enabled": "false",
    "spark.sql.legacy.sizeOfNull": "false",
    "spark.sql.legacy.timeParserPolicy": "CORRECTED",
    "spark.sql.legacy.javaCharsets": "true",
    "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning": "true",
    # Users' text stays text: `${env:HOME}` is no variable.
    "spark.sql.variable.substitute": "false",
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
}
_ON_LOOPBACK = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1", "spark.ui.enabled": "false"}
_LOOPBACK_ENVIRONMENT = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"}
_JAVA_OPTIONS = "spark.driver.extraJavaOptions"
LEAST_DRIVER_MEGABYTES = 512


@contextmanager
def connect(master: str | None, conf: Mapping[str, str], resources: ResourceOptions) -> Iterator[Session]:
    refuse_on_windows("The Spark engine")
    if importlib.util.find_spec("pyspark") is None:
        raise ConfigError(needs_extra("The Spark engine", "spark"))
    from pyspark.logger import PySparkLogger
    from pyspark.sql import SparkSession

    from assay.data.engines.spark_session import SparkSQLSession

    with ExitStack() as stack:
        # PySpark logs each error with its Java stack before it raises it, and warns of pandas, which we don't use.
        logger = PySparkLogger.getLogger("SQLQueryContextLogger")
        stack.enter_context(silenced(logger, logging.CRITICAL, "pyspark", FutureWarning))
        try:
            spark, settings = SparkSession.active(), dict(conf)
        except RuntimeError:
            spark, settings = stack.enter_context(own_session(master, conf, resources)), {}
        else:
            _check_fits(spark, master, conf)
        for key, value in (settings | _QUERY_SETTINGS).items():
            if (before := spark.conf.get(key, None)) != value:
                spark.conf.set(key, value)
                undo = partial(spark.conf.unset, key) if before is None else partial(spark.conf.set, key, before)
                stack.callback(undo)
        session = SparkSQLSession(spark)
        stack.callback(session.close)
        with session.plain_errors():
            yield session


@contextmanager
def own_session(master: str | None, conf: Mapping[str, str], resources: ResourceOptions) -> Iterator[Any]:
    """A session that is stopped afterwards. Unless `master` is a cluster elsewhere, it listens on loopback only."""
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException
    from pyspark.sql import SparkSession

    if not shutil.which("java", path=os.path.join(home, "bin") if (home := os.environ.get("JAVA_HOME")) else None):
        raise ConfigError(_INSTALL_JAVA)
    master = master or conf.get("spark.master") or f"local[{resources.threads}]"
    settings = {"spark.app.name": "assay", "spark.log.level": "OFF", "spark.ui.showConsoleProgress": "false"}
    variables = {}
    if master.startswith(("local", "spark://127.0.0.1:", "spark://localhost:")):
        megabytes = max(resources.memory_bytes // 2**21, LEAST_DRIVER_MEGABYTES)  # half is for the Python side
        settings |= _ON_LOOPBACK | {"spark.driver.memory": f"{megabytes}m"}
        variables = _LOOPBACK_ENVIRONMENT | {"PYSPARK_PYTHON": sys.executable}
    mask = os.umask(0o077)  # Java inherits it. Otherwise every user could read the rows that Spark spills.
    try:
        with environment(variables):
            settings |= {**conf, "spark.master": master}
            _start_java(settings)
            spark = SparkSession.builder.config(map=settings).getOrCreate()
    except (PySparkException, Py4JError) as error:
        cause = " ".join(redact(str(error)).splitlines()[:2])
        raise ConfigError(f"Spark did not start ({cause}). Check its master and conf. {_INSTALL_JAVA}") from None
    finally:
        os.umask(mask)
    try:
        yield spark
    finally:
        spark.stop()


def _start_java(settings: Mapping[str, str]) -> None:
    """PySpark would put every setting on Java's command line, which all users can read. The session gets the rest."""
    from pyspark import SparkConf, SparkContext

    public = {key: value for key, value in settings.items() if redact_setting(value, key, by_keys=True) == value}
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix="assay-") as options:
        if _JAVA_OPTIONS in settings.keys() - public.keys():  # Java needs them as it starts, and can read a file
            options.write(settings[_JAVA_OPTIONS])
            options.flush()
            public[_JAVA_OPTIONS] = f"@{options.name}"
        SparkContext._ensure_initialized(conf=SparkConf(loadDefaults=False).setAll(list(public.items())))


def _check_fits(spark: Any, master: str | None, conf: Mapping[str, str]) -> None:
    wanted = {"spark.master": master, **conf} if master else conf
    for key, value in wanted.items():
        if not spark.conf.isModifiable(key) and spark.conf.get(key, None) != value:
            raise ConfigError(
                f"A Spark session is running already, and its {key} can't be changed. "
                "Stop that session first, or remove the setting from input_table_spec.engine."
            )
