"""What a build of the working tree would do that a build of its base would not.

Both are worked out by queries on the same inputs. `review.py` is the place to start.
"""
