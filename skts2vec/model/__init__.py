"""The TS2Vec method (Yue et al., AAAI 2022, arXiv 2106.10466), on torch and NumPy alone."""
