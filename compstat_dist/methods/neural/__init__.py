"""Inference from simulations, through a likelihood that neural networks learn from them."""
