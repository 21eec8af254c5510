"""A local model as the decider. Runs in the worker.

The model continues a transcript in which each of the player's lines is followed by the calls that it asks for. It
never writes freely: at each point it picks among the texts that would be valid, and the probability of its pick is
its confidence. That costs a few tokens, where a tool call in JSON costs dozens and says nothing of doubt.
"""
