"""The requests that a job can make of a loaded project, one to a module."""
