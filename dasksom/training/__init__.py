"""The order of a fit's stages, and the sweeps that they run."""
