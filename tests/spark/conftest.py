import pytest


@pytest.fixture(scope="session")
def spark(spark_is_installed, tmp_path_factory):
    from scripts.benchmarks import local_spark

    session = local_spark.session(tmp_path_factory.mktemp("spark"))
    yield session
    session.stop()
