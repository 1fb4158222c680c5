"""The program inside a job's container: it loads one dbt project and answers one job.

Project code runs in this process, so nothing here is a security boundary except
`supervisor`. The host checks and bounds whatever the worker sends.
"""
