"""The topic and time of day of a next query: the pipeline and its estimator."""
