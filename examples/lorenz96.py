"""Lorenz-96: 40 chaotic variables, each seen with unit noise at every step.

The set-up is that of Sakov and Oke (2008), as DAPPER gives it. Their errors are 0.22 for 40
perturbed members with inflation 1.06, and 0.18 for 24 square-root members with 1.013.
"""

import numpy as np

import compstat_dist as cs

SIZE, FORCING, STEP, BURN_IN = 40, 8.0, 0.05, 20.0


def tendency(x):
    ring = np.concatenate([x[:, -2:], x, x[:, :1]], axis=1)
    return (ring[:, 3:] - ring[:, :-3]) * ring[:, 1:-2] - x + FORCING


def runge_kutta(x, t, dt):
    a = tendency(x)
    b = tendency(x + dt / 2 * a)
    c = tendency(x + dt / 2 * b)
    return x + dt / 6 * (a + 2 * b + 2 * c + tendency(x + dt * c))


start = np.eye(SIZE)[0]
space = cs.GaussianStateSpace(runge_kutta, np.eye(SIZE), 0, 1, start, 0.001)

rng = np.random.default_rng(1)
times = STEP * np.arange(1, 2001)
path = [rng.normal(start, 0.001**0.5, (1, SIZE))]
for time in times:
    path.append(runge_kutta(path[-1], time - STEP, STEP))
truth = np.concatenate(path[1:])
observed = rng.normal(truth)


def error(run):
    """The root mean square over the variables, averaged over the times after the burn-in."""
    squares = (run.tree["filtered/mean"].values - truth) ** 2
    return np.sqrt(squares.mean(axis=1))[times > BURN_IN].mean()


if __name__ == "__main__":
    for analysis, members, inflation in [("perturbed", 40, 1.06), ("square_root", 24, 1.013)]:
        settings = {"analysis": analysis, "members": members, "inflation": inflation}
        run = cs.ensemble_filter(space, observed, times=times, t0=0, seed=1, **settings)
        print(f"{analysis}: {error(run):.3f}")
