from scripts.python_reference import PAGE, reference


def test_the_python_reference_is_current():
    assert PAGE.read_text() == reference(), "Run `python -m scripts.python_reference`."
