from tests.alignment.conftest import corpus  # noqa: F401
