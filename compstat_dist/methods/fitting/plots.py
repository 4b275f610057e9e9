"""The plot of profile likelihoods."""

import numpy as np

from compstat_dist.methods.fitting.intervals import profile_end
from compstat_dist.results.plots.canvas import (
    Figure,
    name_x,
)
from compstat_dist.results.plots.draws import labelled_panels
from compstat_dist.results.plots.marks import (
    BLUE,
    ORANGE,
    Z95,
    mark,
)
from compstat_dist.results.plots.subject import Subject

_ROOTS = np.linspace(0, 3.3, 34)  # of the deviance, at which a profile is drawn


def profile(subject: Subject, figure: Figure) -> None:
    read = subject.snapshot.read
    labels, estimates, sds = (read(f"fit/{name}") for name in ("quantity", "estimate", "sd"))
    names = ("quantity", "upper", "value", "log_likelihood", "slope")
    quantity, upper, value, height, slope = (read(f"profile/{name}") for name in names)
    fall, falls = read("optima/log_likelihood")[0] - height, _ROOTS**2 / 2
    title = "Profile log-likelihood, below its maximum"
    for row, axes in labelled_panels(subject, figure, title, labels.tolist()).items():
        for side in (False, True):
            own = (quantity == row) & (upper == side)
            knots = np.r_[estimates[row], value[own]], np.r_[0, fall[own]], np.r_[0, -slope[own]]
            x = np.array([profile_end(*knots, root) for root in _ROOTS])
            x[0] = estimates[row]
            # Past the last crossing the profile has levelled off or met a bound: follow its knots.
            inside = np.isfinite(knots[0]) & (knots[1] <= falls[-1])
            crossed = np.isfinite(x) & (falls <= knots[1][np.isfinite(knots[1])].max())
            points = np.r_[x[crossed], knots[0][inside]], -np.r_[falls[crossed], knots[1][inside]]
            order = np.argsort(points[0])
            axes.plot(points[0][order], points[1][order], color=BLUE, label="profile")
        limits = axes.get_xlim()
        roots = np.r_[-_ROOTS[::-1], _ROOTS]
        normal = estimates[row] + sds[row] * roots, -(roots**2) / 2
        axes.plot(*normal, ":", color=ORANGE, label="normal approximation")
        mark(axes, estimates[row], "estimate", linewidth=1)
        axes.axhline(-(Z95**2) / 2, color="black", linestyle="--", lw=1, label="95% cut-off")
        axes.set(xlim=limits, ylim=(-falls[-1], 0.3), ylabel="relative log-likelihood")
        name_x(axes, labels[row])


KINDS = {"profile": (profile, ("profile",))}
