"""The public functions of the Markov chain methods, and the checks of their arguments."""
