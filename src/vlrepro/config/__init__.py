"""The schema of params.yaml. It holds values only, so jobs are keyed on those, not on this code."""
