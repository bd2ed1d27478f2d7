// Package config reads, checks and describes broker and topic settings.
//
// One table (table.go) defines every setting that Firn has. It feeds Load, the
// Describe and Alter functions and docs/settings.md. A Kafka setting that is not
// in it is either ignored with a note or refused (foreign.go), never dropped in
// silence.
//
// Values are checked once, on the way in, and kept as canonical text, so that
// resolving a topic's settings cannot fail and whatever is described is accepted
// back. The package's tables are never written after initialisation, and no
// function changes a map that it is given.
package config
