"""The filters of a state space: Kalman, unscented, ensemble and particle."""
