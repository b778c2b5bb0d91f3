"""Pure functions of stored samples: intervals, scaling laws, winners and the regression verdict."""
