"""Real local clusters that listen on loopback only, for the tests and the benchmarks."""

import contextlib
import os
import shutil
import sys
from unittest import mock

import psutil
import pytest

LOOPBACK = "127.0.0.1"


@contextlib.contextmanager
def dask_client(folder):
    """Two worker processes of one thread each."""
    from distributed import Client, LocalCluster

    any_port = f"{LOOPBACK}:0"  # even without a dashboard, each node has an HTTP server
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host=LOOPBACK,
        dashboard_address=any_port,
        scheduler_kwargs={"dashboard": False},
        local_directory=str(folder),
    )
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


@contextlib.contextmanager
def spark_session(folder, **settings):
    """`local[2]`. The JVM ends with the block."""
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("Spark needs a Java runtime (17 or later), and there is none")
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master("local[2]").config(
        map={
            "spark.driver.bindAddress": LOOPBACK,
            "spark.driver.host": LOOPBACK,
            "spark.local.dir": str(folder),
            "spark.sql.shuffle.partitions": 2,
            "spark.sql.warehouse.dir": str(folder),
            "spark.ui.enabled": False,
            "spark.ui.showConsoleProgress": False,
            **settings,
        }
    )
    with mock.patch.dict(os.environ, PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP=LOOPBACK):
        session = builder.getOrCreate()
        gateway = SparkContext._gateway
        try:
            yield session
        finally:
            session.stop()
            gateway.shutdown()
            gateway.proc.communicate(timeout=60)  # it exits when its standard input closes
            SparkContext._gateway = SparkContext._jvm = None


def listening_addresses():
    """Of this process and all that it has started."""
    found = set()
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            sockets = process.net_connections("tcp")
            found |= {s.laddr.ip.removeprefix("::ffff:") for s in sockets if s.status == "LISTEN"}
    return found
