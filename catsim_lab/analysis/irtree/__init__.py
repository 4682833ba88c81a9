"""Fitting IR-trees."""
