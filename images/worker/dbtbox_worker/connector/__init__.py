"""The connector: a container that holds a warehouse's login, and runs no project code.

Each statement that it is sent comes from a job, and so may be hostile.
"""
