"""One module for each file format. A reader takes a path and yields `Part`s; a writer takes a `Scan`."""
