// Command client prints the best tag of each attribute for catalogued songs.
//
//	TIMBREL_SERVER=127.0.0.1:50051 TIMBREL_TOKEN=... client SONG_ID...
package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"slices"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	timbrelv1 "example.com/client/gen/timbrel/v1"
)

//go:embed service-config.json
var serviceConfig string

func main() {
	if err := printTags(os.Args[1:]); err != nil {
		fmt.Fprintf(os.Stderr, "%v [%s]\n", err, getReason(err))
		os.Exit(1)
	}
}

func printTags(songIDs []string) error {
	connection, err := grpc.NewClient(
		os.Getenv("TIMBREL_SERVER"),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultServiceConfig(serviceConfig),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(256<<20)),
	)
	if err != nil {
		return err
	}
	defer connection.Close()
	client := timbrelv1.NewRecommendServiceClient(connection)

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+os.Getenv("TIMBREL_TOKEN"))

	info, err := client.GetServerInfo(ctx, &timbrelv1.GetServerInfoRequest{})
	if err != nil {
		return err
	}
	fmt.Println("model", info.GetModel())

	for batchIDs := range slices.Chunk(songIDs, int(info.GetLimits().GetMaxBatchSongs())) {
		request := &timbrelv1.BatchRecommendRequest{}
		for _, id := range batchIDs {
			song := &timbrelv1.RecommendRequest_SongId{SongId: id}
			request.Requests = append(request.Requests, &timbrelv1.RecommendRequest{Song: song, TopN: 1})
		}
		batch, err := client.BatchRecommend(ctx, request)
		if err != nil {
			return err
		}
		for index, result := range batch.GetResults() {
			printResult(batchIDs[index], result)
		}
	}
	return nil
}

func printResult(songID string, result *timbrelv1.RecommendResult) {
	if failure := result.GetError(); failure != nil {
		fmt.Println(songID, "error", failure.GetReason())
	}
	for _, attribute := range result.GetResponse().GetAttributes() {
		for _, tag := range attribute.GetTags() {
			fmt.Println(songID, attribute.GetName(), tag.GetName())
		}
	}
}

// getReason returns the stable reason of a failed call, or "" if gRPC itself generated the error.
func getReason(err error) string {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			return info.GetReason()
		}
	}
	return ""
}
