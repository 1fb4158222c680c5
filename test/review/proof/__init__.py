"""Edits a dbt project at random, builds each edit with real dbt, and judges dbtbox's review of it.

It shares no code with dbtbox, and knows only the review's documented result.
"""
