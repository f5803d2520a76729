import runpy

from tests.conftest import ROOT


def test_the_key_table_is_that_of_the_app():
    script = runpy.run_path(str(ROOT / "docs" / "generate_app_docs.py"))
    assert script["MANUAL"].read_text().endswith(script["key_tables"]()), script["__doc__"]
