import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.catalogues import add_songs, make_settings
from tests.support.errors import assert_raises_reason
from timbrel import Client, Reason

NAMES = [
    ("Miles Davis", "So What"),
    ("Daft Punk", "Around the World"),
    ("The Who", "Baba O'Riley"),
    ("Beyoncé", "Halo"),
    ("坂本龍一", "戦場のメリークリスマス"),
]


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    directory = tmp_path_factory.mktemp("parser")
    songs = [
        {"id": title, "artist": artist, "title": title, "tags": "zorblat", "bpm": 100, "key": "Am"}
        | {"vector": [index, 1.0]}
        for index, (artist, title) in enumerate(NAMES)
    ]
    with Client(settings=make_settings(directory)) as client:
        add_songs(client, directory, songs)
        yield client.search_songs


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "warm acoustic guitar, no drums, around 90 bpm",
            "warm; acoustic guitar; not drums; 85.5-94.5 bpm",
        ),
        ("I want some calm piano music", "calm; piano"),
        ("Zorblat", "zorblat"),
        ("genre:jazz -saxophone", "jazz; not saxophone"),
        ("jazz, blues or soul", "jazz or blues or soul"),
        ("calm, jazz or blues", "calm; jazz or blues"),
        ("rock and roll", "rock and roll"),
        ("drum & bass", "drum & bass"),
        ("polka/metal", "polka or metal"),
        ("hip-hop from the 90s", "hip hop; 90s"),
        ("piano without drums or vocals", "piano; not drums; not vocals"),
        ("without drums, organ or vocals", "not drums; not organ; not vocals"),
        ("no vocals and drums", "not vocals; not drums"),
        ("no drums and calm", "not drums; calm"),
        ("no drums, piano", "not drums; piano"),
        ("not too fast but happy", "not fast; happy"),
        ("anything but metal", "not metal"),
        ("nothing but piano", "piano"),
        ("drumless, non-electronic", "not drums; not electronic"),
        ("guitar, not electric", "guitar; not electric guitar"),
        ("jazz and blues with piano and violin", "jazz or blues; piano; violin"),
        ("no long songs", "at most 360 seconds"),
        ("twangy, with MCs", "country; hip hop"),
        ("no wave", "no wave"),
        ("happier and less aggressive", "happy; not aggressive"),
        ("120-130 bpm", "120-130 bpm"),
        ("between 120 and 130 BPM", "120-130 bpm"),
        ("house 120 to 130", "house; 120-130 bpm"),
        ("bpm:100..110", "100-110 bpm"),
        ("tempo under 80", "at most 80 bpm"),
        ("no faster than 100bpm", "at most 100 bpm"),
        ("no songs over 5 minutes", "at most 300 seconds"),
        ("jazz, nothing with a tempo over 100", "jazz; at most 100 bpm"),
        ("tempo not over 100", "at most 100 bpm"),
        ("without long songs", "at most 360 seconds"),
        ("no drums under 3 minutes", "not drums; at most 180 seconds"),
        ("nothing but short songs", "at most 150 seconds"),
        ("anything but minor keys", "in a major key"),
        ("neither in C nor in D", "not in C major or D major"),
        ("140+ bpm", "at least 140 bpm"),
        ("140 bpm or faster", "at least 140 bpm"),
        ("over 100 bpm and under 120 bpm", "100-120 bpm"),
        ("under 3 minutes", "at most 180 seconds"),
        ("under 1,5 minutes", "at most 90 seconds"),
        ("over 120,5 bpm", "at least 120.5 bpm"),
        ("longer than 2:30", "at least 150 seconds"),
        ("two to four minutes long", "120-240 seconds"),
        ("at least 2 minutes and 30 seconds", "at least 150 seconds"),
        ("over 1:05:00", "at least 3900 seconds"),
        ("3 min 100 bpm", "98-102 bpm; 162-198 seconds"),
        ("shorter than a minute", "at most 60 seconds"),
        ("in A minor", "in A minor"),
        ("8A or 9a", "in E minor or A minor"),
        ("piano in the key of Gbm", "piano; in F# minor"),
        ("B flat major", "in Bb major"),
        ("in a minor key", "in a minor key"),
        ("not in C", "not in C major"),
        ("in a calm mood", "calm"),
        ("calm jazz by miles davis", 'calm; jazz; artist "miles davis"'),
        ("jazz not by Miles Davis", 'jazz; not artist "Miles Davis"'),
        ("by Nobody Known", 'artist "Nobody Known"'),
        ("daft punk", 'artist or title "daft punk"'),
        ("the who", 'artist or title "the who"'),
        ('"so what" piano', 'piano; artist or title "so what"'),
        ("title:halo", 'title "halo"'),
    ],
)
def test_parse_query_reads_the_conditions(search, text, expected):
    parsed_query = search(text).parsed_query
    assert ("; ".join(parsed_query.conditions), parsed_query.ignored_words) == (expected, [])


@pytest.mark.parametrize(
    ("text", "expected_id"),
    [
        ("BEYONCE", "Halo"),
        ("oriley", "Baba O'Riley"),
        ("メリー", NAMES[4][1]),
        ("The Who", NAMES[2][1]),
    ],
)
def test_name_index_ignores_case_accents_and_punctuation(search, text, expected_id):
    assert [hit.id for hit in search(text).hits] == [expected_id]


@pytest.mark.parametrize(
    ("text", "expected_conditions", "expected_phrase"),
    [
        ("jazz, not 120 bpm", ["jazz"], "not 120 bpm"),
        ("jazz except 2 to 3 minutes", ["jazz"], "not 2 to 3 minutes"),
        ("under 80 bpm or over 140 bpm", ["at most 80 bpm"], "or over 140 bpm"),
        ("jazz before 1990", ["jazz"], "before 1990"),
        ("jazz from 1970 to 1979", ["jazz"], "from 1970 to 1979"),
        ("by Daft Punk or by Miles Davis", ['artist "Daft Punk"'], "or Miles Davis"),
    ],
)
def test_parse_query_reports_a_phrase_that_no_condition_expresses(
    search, text, expected_conditions, expected_phrase
):
    parsed = search(text).parsed_query
    assert (parsed.conditions, parsed.ignored_words) == (expected_conditions, [expected_phrase])


def test_parse_query_reports_ignored_words_and_finds_nothing_by_them_alone(search):
    response = search("zorblat xqzvbn")
    assert (response.parsed_query.ignored_words, response.total_count) == (["xqzvbn"], len(NAMES))
    assert search("xqzvbn").total_count == search("'; DROP TABLE songs; --").total_count == 0


def test_parse_query_compares_with_the_reference_song(search):
    parsed_query = search("like this but faster, calmer, same key", like_id="Halo").parsed_query
    assert parsed_query.conditions == ["more calm", "at least 105 bpm", "in A minor"]


@pytest.mark.parametrize(
    ("arguments", "reason", "message"),
    [
        ({"text": "a" * 1001}, Reason.QUERY_TOO_LARGE, "1,000 characters"),
        ({"text": "jazz, " * 17}, Reason.QUERY_TOO_LARGE, "16 tags"),
        ({"bpm": (130, 120)}, Reason.BAD_REQUEST, "min=130"),
        ({"bpm": (float("nan"), None)}, Reason.BAD_REQUEST, "min=nan"),
        ({"keys": ["H dur"]}, Reason.BAD_REQUEST, "H dur"),
        ({"order": "colour"}, Reason.BAD_REQUEST, "colour"),
        ({"like_id": "absent"}, Reason.SONG_NOT_FOUND, "absent"),
    ],
)
def test_search_songs_refuses_a_bad_request(search, arguments, reason, message):
    with assert_raises_reason(reason, message):
        search(**arguments)


FRAGMENTS = [
    *"no not or and by in a A key minor to bpm minutes half under 120 3:30 8A jazz drums".split(),
    *"less calmer davis title: - -free , . / ' \" ( & ~ + ß İ \u017f \ue000 \u0663 \x00".split(),
    " ",
]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=8), st.sampled_from(["", " "]))
def test_parse_query_accepts_any_text(search, fragments, separator):
    assert search(separator.join(fragments)).total_count <= len(NAMES)
