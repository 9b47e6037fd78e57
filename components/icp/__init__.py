"""IBM Cloud Private on any machines."""
