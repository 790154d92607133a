"""Grid, neighbourhood, schedule, encodings, random numbers and robust statistics."""
