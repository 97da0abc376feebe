import pytest

from tests.support.planted_groups import make_planted_rows, write_table


@pytest.fixture
def table(tmp_path):
    return write_table(tmp_path / "triplets.csv", make_planted_rows(3))
