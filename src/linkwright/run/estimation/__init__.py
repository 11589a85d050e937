"""The papers' methods on real files: for `estimate`, and as the model of a run."""
