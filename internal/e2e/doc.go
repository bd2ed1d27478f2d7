// Package e2e tests the built firn binary from the outside, as its users run it.
// The tests with the realparts tag also need MinIO.
package e2e
