"""Monte Carlo integration and rejection sampling."""
