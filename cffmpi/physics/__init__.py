"""Formulas, in GeV, nb and the Trento convention."""
