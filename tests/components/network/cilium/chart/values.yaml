# A test removes this default with a null.
removable: default
podAnnotations: {}
