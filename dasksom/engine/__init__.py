"""Blocks, memory plan, task graph and progress. Knows nothing of SOMs."""
