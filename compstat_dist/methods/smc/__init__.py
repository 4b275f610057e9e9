"""Sequential Monte Carlo over parameters: by tempering, and by observation."""
