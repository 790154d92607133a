"""What a trained map says about data: assignment, novelty, summaries, stability, clusters."""
