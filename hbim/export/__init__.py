"""A site in the formats that others read."""
