from tests.support.catalogues import add_songs


def apply_vocabulary(client, directory, *rows):
    path = directory / "vocabulary.csv"
    path.write_text("\n".join(["tag,attribute,aliases,role", *rows]))
    client.set_vocabulary(path)


def describe_tags(client):
    return [(tag.name, tag.attribute, tag.songs, tag.has_prior) for tag in client.tags()]


def test_list_tags_reports_priors_of_vocabulary_without_songs(client, tmp_path):
    rows = "Dark Techno,genre,,", "shelf 12,mood,,", "M-07,mood,sad,", "sexy,mood,,blocked"
    apply_vocabulary(client, tmp_path, *rows)
    assert describe_tags(client) == [
        ("Dark Techno", "genre", 0, True),
        ("shelf 12", "mood", 0, False),
        ("M-07", "mood", 0, True),
    ]


def test_list_tags_lists_a_labelled_vocabulary_tag_once(client, tmp_path):
    rows = [{"id": "a", "genre": "rap", "tags": "seen live"}, {"id": "b", "genre": "hip hop"}]
    add_songs(client, tmp_path, [{"tags": ""} | row for row in rows])
    apply_vocabulary(client, tmp_path, "Hip-Hop,,rap,", "jazz,,,anchor")
    assert describe_tags(client) == [
        ("Hip-Hop", "genre", 2, True),
        ("seen live", "", 1, False),
        ("jazz", "genre", 0, True),
    ]
