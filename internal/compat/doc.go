// Package compat tests the firn binary, with MinIO as its bucket, against
// unmodified Kafka clients and tools in C, Java, Python and Go.
//
//	go test -tags realparts ./internal/compat
//
// It needs minio, kcat, java, javac and mvn on PATH, and a python3 (3.11 or older)
// that can import kafka-python 2.0.2. A missing one fails the tests; .ci/run
// installs them all. With -kafka, the tests of groups and transactions run
// against Apache Kafka instead, which shows that they expect what Kafka does.
package compat
