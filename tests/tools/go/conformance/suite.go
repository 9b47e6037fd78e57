// Package conformance imports Kubernetes' e2e suite, so that "go mod tidy" pins what its test binary needs.
package conformance

import _ "k8s.io/kubernetes/test/e2e"
