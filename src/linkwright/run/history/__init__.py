"""What a run records of its own making: the manifest, the record flow, lasting ids and earlier states."""
