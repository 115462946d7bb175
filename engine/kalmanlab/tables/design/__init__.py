"""Search for a release at every level of privacy, and measure each inside the training rows."""
