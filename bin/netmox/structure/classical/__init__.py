"""The methods that train no neural network."""
