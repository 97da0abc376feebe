import json

import pytest

from tests.support.commands import invoke_timbrel


@pytest.fixture
def run_groups(tmp_path):
    def run_command(*arguments):
        result = invoke_timbrel("groups", *arguments, home=tmp_path / "home", server="")
        assert result.exit_code == 0, result.output
        return result

    return run_command


def test_groups_commands_build_list_show_and_find(run_groups, table):
    with table.open("a") as file:
        file.write("person0x0,,tag0x0,\n")
    build_result = run_groups("build", table, "--rank", 3)
    assert "Found 3 groups" in build_result.stdout
    assert "Left out 1 triplet " in build_result.stderr

    groups = [json.loads(line) for line in run_groups("list", "--json").stdout.splitlines()]
    assert [group["id"] for group in groups] == [1, 2, 3]
    second_group = groups[1]
    for cloud in ("tags", "songs", "artists", "users"):
        weights = [member["weight"] for member in second_group[cloud]]
        assert weights == sorted(weights, reverse=True)
        assert second_group[cloud][0]["name"] in run_groups("show", 2).stdout
        find_result = run_groups(
            "find", f"--{cloud[:-1]}", second_group[cloud][0]["name"], "--json"
        )
        assert json.loads(find_result.stdout.splitlines()[0])["id"] == 2
    assert json.loads(run_groups("show", 2, "--json").stdout) == second_group
    assert second_group["name"] in run_groups().stdout
    assert run_groups("find", "--tag", "unknown").stdout == ""


def test_groups_html_includes_user_names_only_on_request(run_groups, table, tmp_path):
    run_groups("build", table, "--rank", 3)
    run_groups("html", tmp_path / "groups.html")
    page = (tmp_path / "groups.html").read_text()
    assert "tag1x1" in page
    assert "person1x1" not in page
    assert "person1x1" in run_groups("html", "-", "--user-names").stdout
