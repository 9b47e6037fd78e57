"""`slipway review`. Only `engine` and `command` act; the rest turns events into a Review, and that into text."""
