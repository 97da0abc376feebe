"""The job scheduler, and the handler of each kind of job."""
