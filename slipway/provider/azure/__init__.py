"""Slipway's own resources for Azure, and the questions that `slipway check` asks it."""
