"""Answers as a build of the working tree would give them, from queries alone.

Nothing here writes to a warehouse. The modules import sqlglot, so ops import them when needed.
"""
