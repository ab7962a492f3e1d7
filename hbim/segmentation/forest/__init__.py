"""The random forests: the default cascade and the Uniclass study's recipe."""
