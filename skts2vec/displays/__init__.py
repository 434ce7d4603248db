"""The displays that `skts2vec.plot` offers."""
