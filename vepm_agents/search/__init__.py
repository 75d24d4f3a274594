"""Tree search in any model. The model is a callback, so it knows no network."""
