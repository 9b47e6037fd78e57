apiVersion: v2
name: metallb
description: Stands in for MetalLB's chart. It reads the same values, and its pods are only simulated.
version: 0.0.1
