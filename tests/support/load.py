"""Simultaneous calls, without a thread for each and without retries."""

import grpc

from timbrel.v1.recommend_pb2 import RecommendRequest, RecommendResponse

RECOMMEND_PATH = "/timbrel.v1.RecommendService/Recommend"
BURST_SIZE = 200


def create_recommend_stub(channel):
    return channel.unary_unary(
        RECOMMEND_PATH, RecommendRequest.SerializeToString, RecommendResponse.FromString
    )


def send_burst(address, song_id, token=""):
    """Start BURST_SIZE calls by id, and then return their responses. Any failure raises."""
    request, metadata = RecommendRequest(song_id=song_id), [("authorization", f"Bearer {token}")]
    with grpc.insecure_channel(address) as channel:
        stub = create_recommend_stub(channel)
        futures = [stub.future(request, metadata=metadata) for _ in range(BURST_SIZE)]
        return [future.result() for future in futures]
