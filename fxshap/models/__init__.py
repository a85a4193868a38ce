"""What a function is: one file for each kind of model."""
