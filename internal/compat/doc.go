// Package compat tests the firn binary, with MinIO as its bucket, against Apache
// Kafka and against unmodified clients, tools and frameworks.
//
//	go test -tags realparts ./internal/compat
//
// It needs minio, kcat, java, javac, mvn, npm and python3 (3.11 or older) on PATH, and
// fails without one. It fetches pinned clients into the user's cache folder. The tag
// engines adds Spark and Flink. With -kafka, the tests of groups and transactions run
// against Apache Kafka instead, which shows that they expect what Kafka does.
package compat
