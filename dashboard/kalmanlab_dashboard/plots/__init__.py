"""Each plot, defined once."""
