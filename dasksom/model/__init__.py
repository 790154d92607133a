"""The trained map: its settings, its way from stored values to training values, its file."""
