"""Feature ids. Vectors with different ids are never mixed, so new arithmetic needs a new id."""

from timbrel.common.core.audioset_classes import AUDIOSET_CLASSES

# The paper's 64 spectral statistics.
TIMBRE = "timbre-1"
# Rhythm, harmony and dynamics.
CHARACTER = "character-1"
# musicnn's outputs, averaged over patches. The means, then the maxima, of MSD's active channels.
POOLED = "musicnn-pooled-1"
# The MSD network's penultimate layer: 200 values.
EMBEDDING = "musicnn-embedding-1"
# Probabilities of the tags in TAG_NAMES.
MSD_TAGS = "musicnn-msd-1"
MTT_TAGS = "musicnn-mtt-1"
# The square root of YAMNet's penultimate layer, averaged over windows: 1,024 values.
YAMNET_EMBEDDING = "yamnet-embedding-1"
# Probabilities of the classes in TAG_NAMES, averaged over windows.
YAMNET_TAGS = "yamnet-tags-1"
# The length of the audio in seconds: 1 value.
DURATION = "duration-1"
# The pulse strength, then the best tempos, then the logit of each: 1 + 2 x 4 values.
TEMPO = "tempo-1"
# The tonal strength, then the logit of each key: 1 + 24 values.
KEY = "key-1"

# In output order, and spelled as in the data that each network was trained on.
TAG_NAMES: dict[str, tuple[str, ...]] = {
    MSD_TAGS: (
        "rock", "pop", "alternative", "indie", "electronic", "female vocalists", "dance", "00s",
        "alternative rock", "jazz", "beautiful", "metal", "chillout", "male vocalists",
        "classic rock", "soul", "indie rock", "Mellow", "electronica", "80s", "folk", "90s",
        "chill", "instrumental", "punk", "oldies", "blues", "hard rock", "ambient", "acoustic",
        "experimental", "female vocalist", "guitar", "Hip-Hop", "70s", "party", "country",
        "easy listening", "sexy", "catchy", "funk", "electro", "heavy metal", "Progressive rock",
        "60s", "rnb", "indie pop", "sad", "House", "happy",
    ),
    MTT_TAGS: (
        "guitar", "classical", "slow", "techno", "strings", "drums", "electronic", "rock", "fast",
        "piano", "ambient", "beat", "violin", "vocal", "synth", "female", "indian", "opera", "male",
        "singing", "vocals", "no vocals", "harpsichord", "loud", "quiet", "flute", "woman",
        "male vocal", "no vocal", "pop", "soft", "sitar", "solo", "man", "classic", "choir",
        "voice", "new age", "dance", "male voice", "female vocal", "beats", "harp", "cello",
        "no voice", "weird", "country", "metal", "female voice", "choral",
    ),
    YAMNET_TAGS: AUDIOSET_CLASSES,
}  # fmt: skip
