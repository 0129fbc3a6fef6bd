"""Gated steps: their branches, their evidence and the following of remedies."""
