"""The stored model, and the definitions that the services which read it share."""
