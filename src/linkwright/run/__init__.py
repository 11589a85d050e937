"""The pipelines, the engines and the run folder."""
