"""The service container, and the start-up of servers and workers."""
