"""Running any stack file in the lab: `translate` rewrites its settings, and `workspace` runs them."""
