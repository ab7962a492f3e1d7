"""Arrays in, arrays out: the compiled kernels."""
