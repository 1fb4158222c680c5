"""Run while the image is built: fails the build if the worker can't start."""

from dbtbox_worker import serve  # noqa: F401
