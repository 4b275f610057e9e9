"""The exchange algorithm (Murray, Ghahramani and MacKay, 2006).

The likelihood is f(y; θ) / Z(θ), and only f is known. To move from θ to a proposal θ′, draw
auxiliary data w exactly at θ′, and offer to swap the two data sets between the two parameters. The
Metropolis-Hastings ratio of that swap has no Z in it: in place of the likelihood ratio it has

    f(y; θ′) f(w; θ) / (f(y; θ) f(w; θ′)).

`ratio` computes that, `kernel` puts it into the adaptive walk of `mcmc`, and `sampler` is the
method. `agreement` tests that the simulator and f describe the same model.
"""
