"""Answer for the ids that the index lacks: files' paths, and songs with tags but no audio."""

from collections.abc import Callable, Iterable

from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.model.rejections import RejectionLoader
from timbrel.recommend.batches import (
    Result,
)
from timbrel.recommend.options import Options
from timbrel.recommend.recommender import Recommender
from timbrel.recommend.song_ids import resolve_song_ids
from timbrel.recommend.suggestions.source import SuggesterSource
from timbrel.v1.catalog_pb2 import GetSongRequest, Song
from timbrel.v1.recommend_pb2 import (
    RecommendResponse,
)

# The errors of a song that has nothing by which the index could score it.
UNSCORED_REASONS = Reason.SONG_NOT_FOUND, Reason.NO_MODEL


class IdFallback:
    def __init__(
        self,
        suggesters: SuggesterSource,
        rejections: RejectionLoader,
        get_song: Callable[[GetSongRequest], Song],
    ) -> None:
        self._suggesters, self._rejections, self._get_song = suggesters, rejections, get_song

    def recover_failures(
        self,
        recommender: Recommender,
        ids_or_paths: list[str],
        results: list[Result],
        options: Options,
    ) -> list[Result]:
        """Answer for the paths and the songs without audio among the errors in `results`.

        Each path that is resolved is replaced in `ids_or_paths` by its song's id.
        """
        if not any(isinstance(result, TimbrelError) for result in results):
            return results
        if self._suggesters.is_loaded:
            self._suggest_for_failures(recommender, enumerate(ids_or_paths), results, options)
        unknown_ids = {
            index: ids_or_paths[index]
            for index, result in enumerate(results)
            if isinstance(result, TimbrelError) and result.reason == Reason.SONG_NOT_FOUND
        }
        # The first suggestion reads every song's tags, so it is not tried for a path or a bad id.
        resolved_ids, possible_ids = {}, dict(enumerate(ids_or_paths))
        resolutions = resolve_song_ids(self._get_song, unknown_ids.values())
        for index, resolution in zip(unknown_ids, resolutions, strict=False):
            if resolution != ids_or_paths[index]:
                del possible_ids[index]
            if isinstance(resolution, TimbrelError):
                results[index] = resolution
            elif resolution and resolution != ids_or_paths[index]:
                resolved_ids[index] = ids_or_paths[index] = resolution
        if song_ids := list(resolved_ids.values()):
            retried = recommender.recommend_by_ids(song_ids, options)
            for index, result in zip(resolved_ids, retried, strict=True):
                results[index] = result
        self._suggest_for_failures(
            recommender, (possible_ids | resolved_ids).items(), results, options
        )
        return results

    def _suggest_for_failures(
        self,
        recommender: Recommender,
        song_ids: Iterable[tuple[int, str]],
        results: list[Result],
        options: Options,
    ) -> None:
        """Replace the error of each (index, id) in `song_ids` that has tags and no audio."""
        if options.similar_count:
            return
        for index, song_id in song_ids:
            error = results[index]
            if isinstance(error, TimbrelError) and error.reason in UNSCORED_REASONS:
                try:
                    suggester = self._suggesters.get_suggester()
                except TimbrelError as read_error:
                    results[index] = read_error
                    continue
                rejections = self._rejections.index.get_by_id(song_id)
                if attributes := suggester.suggest_song_tags(song_id, rejections, options):
                    results[index] = RecommendResponse(
                        model=recommender.version, attributes=attributes
                    )
