"""Numerical routines that several services use."""
