from tests.workflow.conftest import project  # noqa: F401
