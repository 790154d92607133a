"""Grid, neighbourhood, schedule, preprocessing and robust statistics."""
