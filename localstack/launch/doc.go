// Package launch runs the real parts of the system (Firn, MinIO, Apache Kafka and
// Prometheus) as child processes on loopback, for the local stack, tests and benchmarks.
//
// Each Start function returns once its server answers. Its context bounds the
// start only: the server runs until Stop or Kill, or, on Linux, until this
// process dies. A server keeps its data and its log in the folder that it is
// given, so every server needs a folder of its own.
package launch
