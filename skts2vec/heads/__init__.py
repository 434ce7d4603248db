"""What the classifier and the regressor put on top of the features."""
