apiVersion: v2
name: tigera-operator
description: Stands in for the operator's chart. It makes the Installation, and no operator acts on it.
version: 0.0.1
