"""Fast, exact self-organizing maps for spectra that do not fit in memory."""
