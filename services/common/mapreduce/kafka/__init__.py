"""Run jobs on mappers and reducers in Kafka consumer groups. See docs/kafka.md."""
