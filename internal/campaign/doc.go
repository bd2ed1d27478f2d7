// Package campaign holds clusters of real processes to what their clients were told, under
// seeded combinations of faults. It has only tests; docs/guarantees.md says how to run them.
package campaign
