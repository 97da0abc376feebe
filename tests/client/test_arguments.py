import pytest

CALLS = {
    "suggest_tags": lambda client: client.suggest_tags("jazz"),
    "recommend_by_id": lambda client: client.recommend_by_id("a", known_tags="jazz"),
    "recommend_batch": lambda client: client.recommend_batch(ids="jazz"),
    "search_songs": lambda client: client.search_songs(excluded_tags="jazz"),
    "groups.find": lambda client: client.groups.find(songs="jazz"),
    "list_review_queue": lambda client: list(client.list_review_queue(tags="jazz")),
    "accept_suggestions": lambda client: client.accept_suggestions(1, tags="jazz"),
}


@pytest.mark.parametrize("method_name", CALLS)
def test_client_rejects_a_string_for_a_collection(client, method_name):
    with pytest.raises(TypeError, match="must be a collection, not the string 'jazz'"):
        CALLS[method_name](client)
