from timbrel.tables.triplets import read_triplets


def test_read_triplets_splits_the_tag_column_only_at_semicolons(tmp_path):
    path = tmp_path / "triplets.csv"
    path.write_text('User ID,Track,Tag\nann,1,"sad, slow"\nbob,2,\n')
    assert list(read_triplets(path)) == [
        (2, ("ann", "1", "sad, slow", "")),
        (3, ("bob", "2", "", "")),
    ]
