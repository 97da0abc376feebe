"""The queries of `benchmarks.search_quality`, each with a rule for the relevant clips.

The queries and rules are model-labelled, and were fixed before any was run. A rule reads a row of
its data set's `songs.csv`.
"""

CLASSICAL_STRINGS = "cello", "violin"
WINDS = "clarinet", "flute", "saxophone", "trumpet"


def match_genres(*genres, bpm=None):
    def is_relevant(row):
        is_in_range = bpm is None or (row["tempo"] and bpm[0] <= float(row["tempo"]) <= bpm[1])
        return (not genres or row["genre"] in genres) and bool(is_in_range)

    return "gtzan", is_relevant


def match_instruments(*instruments, drums=None):
    def is_relevant(row):
        return row["instrument"] in instruments and drums in (None, row["drums"])

    return "irmas", is_relevant


FIRST_QUERIES = {
    "jazz": match_genres("jazz"),
    "heavy metal": match_genres("metal"),
    "reggae": match_genres("reggae"),
    "country songs": match_genres("country"),
    "blues": match_genres("blues"),
    "piano": match_instruments("piano"),
    "flutes": match_instruments("flute"),
    "electric guitar": match_instruments("electric guitar"),
    "organ": match_instruments("organ"),
    # Paraphrases
    "someone rapping over a beat": match_genres("hiphop"),
    "orchestral music by the great composers": match_genres("classical"),
    "70s dancefloor grooves": match_genres("disco"),
    "headbanging": match_genres("metal"),
    "laid-back Jamaican rhythms": match_genres("reggae"),
    "a sax solo": match_instruments("saxophone"),
    "bowed strings": match_instruments(*CLASSICAL_STRINGS),
    "a person singing": match_instruments("voice"),
    "brass or woodwinds": match_instruments(*WINDS),
    # Negations
    "rock but not metal": match_genres("rock"),
    "instrumental, no jazz": match_genres("classical"),
    "dance music without rap": match_genres("disco", "pop"),
    "guitar, not electric": match_instruments("acoustic guitar"),
    "strings without violin": match_instruments("cello"),
    "piano, no drums, no vocals": match_instruments("piano"),
    # Tempo
    "120-130 bpm": match_genres(bpm=(120, 130)),
    "disco between 110 and 135 bpm": match_genres("disco", bpm=(110, 135)),
    "hip hop under 110 bpm": match_genres("hiphop", bpm=(0, 110)),
    "rock or metal over 120 bpm": match_genres("rock", "metal", bpm=(120, 1000)),
    "around 100 bpm": match_genres(bpm=(94, 106)),
}

# Written after search was changed in response to FIRST_QUERIES.
SECOND_QUERIES = {
    "classical music": match_genres("classical"),
    "some rap": match_genres("hiphop"),
    "pop hits": match_genres("pop"),
    "disco": match_genres("disco"),
    "trumpets": match_instruments("trumpet"),
    "cello": match_instruments("cello"),
    "clarinet pieces": match_instruments("clarinet"),
    "acoustic guitar": match_instruments("acoustic guitar"),
    # Paraphrases
    "bebop and swing from a smoky club": match_genres("jazz"),
    "honky-tonk with a twang": match_genres("country"),
    "loud aggressive thrash": match_genres("metal"),
    "roots and dub": match_genres("reggae"),
    "a symphony or a string quartet": match_genres("classical"),
    "fiddle": match_instruments("violin"),
    "hammond": match_instruments("organ"),
    "something played on a grand piano": match_instruments("piano"),
    "distorted guitars": match_instruments("electric guitar"),
    "tracks that have a singer": match_instruments("voice"),
    # Negations
    "jazz with no vocals": match_genres("jazz"),
    "guitar rock, nothing heavy": match_genres("rock"),
    "funky, except hip hop and reggae": match_genres("disco"),
    "quiet instrumental, not jazz": match_genres("classical"),
    "keyboards but no piano": match_instruments("organ"),
    "woodwinds without flute": match_instruments("clarinet", "saxophone"),
    "guitar without electric guitar": match_instruments("acoustic guitar"),
    # Tempo
    "90 to 100 bpm": match_genres(bpm=(90, 100)),
    "faster than 150 bpm": match_genres(bpm=(150, 1000)),
    "country below 120 bpm": match_genres("country", bpm=(0, 120)),
    "rap, 85-105 bpm": match_genres("hiphop", bpm=(85, 105)),
    "dance music at about 120 bpm": match_genres("disco", "pop", bpm=(113, 127)),
}

# Written after search was changed in response to SECOND_QUERIES.
THIRD_QUERIES = {
    "metal": match_genres("metal"),
    "hip-hop tracks": match_genres("hiphop"),
    "country and western": match_genres("country"),
    "classic rock": match_genres("rock"),
    "jazz and blues": match_genres("jazz", "blues"),
    "violins": match_instruments("violin"),
    "saxophone": match_instruments("saxophone"),
    "piano or organ": match_instruments("piano", "organ"),
    # Paraphrases
    "baroque and chamber music": match_genres("classical"),
    "MCs rhyming": match_genres("hiphop"),
    "island skank like ska or rocksteady": match_genres("reggae"),
    "Nashville cowboy ballads": match_genres("country"),
    "funky seventies dance tunes": match_genres("disco"),
    "catchy modern chart pop with a female singer": match_genres("pop"),
    "strummed unplugged guitar": match_instruments("acoustic guitar"),
    "a horn section": match_instruments("trumpet", "saxophone"),
    "church organ": match_instruments("organ"),
    "with lead vocals": match_instruments("voice"),
    # Negations
    "loud guitars but no pop or country": match_genres("metal", "rock"),
    "orchestral, without any singing": match_genres("classical"),
    "saxophone, not classical": match_genres("jazz"),
    "twangy and not rock": match_genres("country"),
    "violin or cello, no piano": match_instruments(*CLASSICAL_STRINGS),
    "brass except saxophone": match_instruments("trumpet"),
    "guitar that isn't acoustic": match_instruments("electric guitar"),
    # Tempo
    "between 100 and 115 bpm": match_genres(bpm=(100, 115)),
    "slower than 85 bpm": match_genres(bpm=(0, 85)),
    "reggae 60-100 bpm": match_genres("reggae", bpm=(60, 100)),
    "disco around 120 bpm": match_genres("disco", bpm=(113, 127)),
    "metal at 110 bpm or more": match_genres("metal", bpm=(110, 1000)),
}

# Written after search was changed in response to THIRD_QUERIES.
FINAL_QUERIES = {
    "rock": match_genres("rock"),
    "reggae tunes": match_genres("reggae"),
    "traditional jazz": match_genres("jazz"),
    "pop": match_genres("pop"),
    "trumpet solos": match_instruments("trumpet"),
    "cellos": match_instruments("cello"),
    "electric guitars": match_instruments("electric guitar"),
    "flute or clarinet": match_instruments("flute", "clarinet"),
    # Paraphrases
    "something for a concert hall orchestra": match_genres("classical"),
    "gangsta street beats": match_genres("hiphop"),
    "brutal, heavy and angry": match_genres("metal"),
    "Saturday night fever dancing": match_genres("disco"),
    "late night cocktail lounge combo": match_genres("jazz"),
    "banjo and steel guitar americana": match_genres("country"),
    "gentle piano melodies": match_instruments("piano"),
    "folky fingerstyle guitar": match_instruments("acoustic guitar"),
    "a wailing tenor sax": match_instruments("saxophone"),
    "songs where somebody sings": match_instruments("voice"),
    # Negations
    "hard rock without screaming": match_genres("rock", "metal"),
    "calm, no vocals, not jazz": match_genres("classical"),
    "danceable but not disco or hip hop": match_genres("pop", "reggae"),
    "acoustic songs, nothing classical or jazzy": match_genres("country", "blues"),
    "strings, no cello": match_instruments("violin"),
    "wind instruments but not brass": match_instruments("flute", "clarinet", "saxophone"),
    "organ without singing": match_instruments("organ"),
    # Tempo
    "110-120 bpm": match_genres(bpm=(110, 120)),
    "at least 140 bpm": match_genres(bpm=(140, 1000)),
    "hip hop around 95 bpm": match_genres("hiphop", bpm=(89, 101)),
    "pop under 115 bpm": match_genres("pop", bpm=(0, 115)),
    "rock from 110 to 150 bpm": match_genres("rock", bpm=(110, 150)),
}
