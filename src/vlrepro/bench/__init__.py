"""`vlrepro bench`: the speed of the real paths, on generated inputs and random weights."""
