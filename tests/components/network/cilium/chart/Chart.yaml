apiVersion: v2
name: cilium
description: A stand-in for Cilium's chart. It records its values, and has an agent for kwok to simulate.
version: 0.1.0
