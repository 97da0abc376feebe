from tests.support.commands import invoke_timbrel


def test_search_reports_an_empty_result_on_standard_error(tmp_path):
    result = invoke_timbrel("search", "--bpm", "100:110", home=tmp_path)
    assert (result.exit_code, result.stdout) == (0, "")
    assert result.stderr.endswith("No song matches.\n")
