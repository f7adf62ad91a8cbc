from tests.alignment.conftest import corpus, write_corpus  # noqa: F401
