package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// jsonLines returns an encoder that writes one value a line.
func jsonLines(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// newTable aligns tab-separated cells when it is flushed.
func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

// printEither prints a value as JSON or as text.
func printEither[T any](w io.Writer, asJSON bool, value T, asText func(io.Writer, T) error) error {
	if asJSON {
		return jsonLines(w).Encode(value)
	}
	return asText(w, value)
}

// textOf is the cell for a value that may be missing.
func textOf[T any](value *T) string {
	if value == nil {
		return "-"
	}
	return fmt.Sprint(*value)
}

// nameText is the cell for a name that may hold tabs or other control characters.
func nameText(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(name)
	}
	return name
}

func inBytes(n int64) string { return humanize.IBytes(uint64(n)) }

// idsText is the cell for a list of brokers.
func idsText(ids []int32) string {
	return cmp.Or(strings.ReplaceAll(strings.Trim(fmt.Sprint(ids), "[]"), " ", ","), "-")
}
