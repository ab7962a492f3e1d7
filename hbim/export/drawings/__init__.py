"""Plans, sections and elevations: line drawings of the model, and scaled pictures of the scan."""
