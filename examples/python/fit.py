"""Recovers two rates from noisy measurements, with SciPy's optimiser and the gradient from dose.cpp."""

import sys

import numpy as np
from scipy.optimize import minimize

import dose

absorption, clearance, dt = 1.5, 0.3, 0.01
t = dt * np.arange(1, 1001)
exact = absorption / (absorption - clearance) * (np.exp(-clearance * t) - np.exp(-absorption * t))
measured = exact + np.random.default_rng(0).normal(scale=0.01, size=t.size)

fit = minimize(dose.misfit, np.zeros(2), args=(measured, dt), jac=True, method="L-BFGS-B")

rates = np.exp(fit.x)
print(f"absorption {rates[0]:.2f}, clearance {rates[1]:.2f}, after {fit.nfev} evaluations")
if not fit.success or not np.allclose(rates, [absorption, clearance], rtol=0.03):
    sys.exit("the fit missed the true rates")
