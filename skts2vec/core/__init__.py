"""A fitted model, how one is made, and what the estimators share."""
