import runpy


def test_reference_is_current():
    script = runpy.run_path("scripts/write_cli_reference.py")
    assert script["OUTPUT"].read_text(encoding="utf-8") == script["format_reference"](), "Run `make docs`."
