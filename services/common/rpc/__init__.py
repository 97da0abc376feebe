"""The gRPC server and client code that every service shares."""
