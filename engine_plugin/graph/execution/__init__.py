"""Runs a program, in whichever thread or process a site has put it."""
