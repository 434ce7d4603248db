"""Run an encoder over series of any length: pieces, causal windows and pooling."""
