"""Maximum likelihood: climbs from many starts, the shape of the summit, and its profiles."""
