"""Compton form factors from DVCS data, by Monte Carlo ensembles of neural networks."""
