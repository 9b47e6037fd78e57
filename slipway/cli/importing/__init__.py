"""`slipway import`: a stack file from what a team has already."""
