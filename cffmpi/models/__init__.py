"""Parametric CFFs, least squares and Hessian errors."""
