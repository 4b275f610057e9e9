"""ABC-SMC: generations of importance sampling, at falling tolerances.

It is the population Monte Carlo of Beaumont, Cornuet, Marin and Robert (2009), with the adaptive
tolerances and the reuse of particles of Lenormand, Jabot and Deffuant (2013).

| Step | Where |
|---|---|
| 1. Simulate from the prior; the first tolerance admits all | `AbcSmc.sample`, `absorb` |
| 2. Weigh each by prior / proposal, and pool the generations | `population.pool_generations` |
| 3. Stop, if enough lie within `epsilon` or too few are accepted | `AbcSmc._review` |
| 4. Lower the tolerance to that of the nearest population | `AbcSmc._next_generation` |
| 5. Fit a proposal to that population | `proposal.fit_proposal` |
| 6. Simulate from the proposal, and go to 2 | `proposal.Proposer` |
| 7. Store the weighted particles, and resample the posterior | `AbcSmc.close`, `finish_result` |

It departs from those papers in three ways:

- They resample a particle and perturb it, so a weight costs a sum over all particles. Here a normal
  mixture is fitted to the particles instead, in the coordinates of `frame`.
- Each generation's weights are rescaled by its effective size before they are pooled.
- A *population* has no fixed size. It is the nearest particles, as many as it takes to resample
  `draws` mostly distinct values from them.

An adaptive distance (Prangle, 2017) is rescaled in each generation. A simulation must then meet
every earlier tolerance too, so regions stay nested, and there can be no `epsilon`. *Gaps* are
simulated minus observed summaries, and `slack` is the allowance for rounding in a tie. `pacing`
decides how many simulations to ask for at a time.

The calls of the simulator, the distances and the pilot are shared with rejection ABC, in the folder
above: `simulation.py`, `metric.py` and `sampler.py`.
"""
