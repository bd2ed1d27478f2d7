// Package compat tests the firn binary, with MinIO as its bucket, against
// unmodified Kafka clients and tools in C, Java, Python and Go.
//
//	go test -tags realparts ./internal/compat
//
// It needs minio, kcat, java and mvn on PATH, and a python3 (3.11 or older)
// that can import kafka-python 2.0.2. A missing one fails the tests; .ci/run
// installs them all.
package compat
