"""Maximum likelihood: climbs from many starts, the shape of the optimum, and its profiles."""
