"""The project's semantic layer. MetricFlow only writes SQL here: it is given no connection."""
