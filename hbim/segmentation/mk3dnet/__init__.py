"""MK3DNet: segment pictures of a scan and lift the result to its points. Only the networks need torch."""
