"""The Spark engine: the local engine's functions, run on parts of the records. Importing it needs no Spark."""
