"""Instances and jobs in the game, and the worker processes behind them."""
