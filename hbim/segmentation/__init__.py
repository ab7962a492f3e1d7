"""Points in, class probabilities out; scores; model files."""
