"""Jobs, and the two ways to run them: a process pool and Kafka."""
