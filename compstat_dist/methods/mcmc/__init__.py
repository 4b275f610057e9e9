"""Markov chain Monte Carlo: `mcmc`, `parallel_tempering`, `pmmh` and `exchange`.

`api` builds a sweep of `kernels`. `sampler` takes the chains from their `starts` through the
`windows` of warm-up and on to sampling, and on each worker a `runner` makes the iterations.
`chains`, `tempering`, `pmmh` and `exchange` are the four methods' own parts.

For NUTS, read `kernels/nuts.py` (the transition), `kernels/hamiltonian.py` (the step size) and
`kernels/mass_matrix.py`.
"""
