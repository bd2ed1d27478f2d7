package main

import (
	"encoding/json"
	"io"
	"text/tabwriter"
)

// jsonLines returns an encoder that writes one value a line.
func jsonLines(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// newTable aligns tab-separated cells when it is flushed.
func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }
