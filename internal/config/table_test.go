package config

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/settings.md")

func TestEachNameHasOneFate(t *testing.T) {
	for name := range brokerSettings {
		_, refused := refusalOf(name)
		require.False(t, refused || ignored(name), name)
	}
	for name := range strings.FieldsSeq(ignoredNames) {
		_, refused := refusalOf(name)
		require.False(t, refused, name)
	}
}

func TestSettingsDocIsCurrent(t *testing.T) {
	const path = "../../docs/settings.md"
	have, err := os.ReadFile(path)
	require.NoError(t, err)
	want := string(have)
	for name, rows := range docTables() {
		block := regexp.MustCompile(`(?s)<!-- generated: ` + name + ` -->.*?<!-- end -->`)
		require.Regexp(t, block, want)
		want = block.ReplaceAllLiteralString(want, fmt.Sprintf("<!-- generated: %s -->\n%s<!-- end -->", name, markdown(rows)))
	}
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
		return
	}
	require.Equal(t, want, string(have), "run: go test ./internal/config -update")
}

func docTables() map[string][][]string {
	tables := map[string][][]string{
		"differences": {{"Setting", "Firn", "Kafka"}},
		"broker":      {{"Setting", "Values", "Default", "Meaning"}},
		"topic":       {{"Topic setting", "Broker default", "Values", "Default", "Meaning"}},
		"inert":       {{"Topic setting", "Broker default", "Why it makes no difference"}},
		"refused":     {{"Settings", "Why, and what to do"}},
	}
	add := func(name string, cells ...string) { tables[name] = append(tables[name], cells) }
	for _, s := range table {
		var names []string
		for _, a := range s.brokerNames() {
			names = append(names, a.name)
		}
		def := cmp.Or(s.unset, code(s.def))
		switch {
		case s.inert:
			add("inert", code(s.topic), code(names...), s.doc)
		case s.topic != "":
			add("topic", code(s.topic), code(names...), s.kind.accepts, def, s.doc)
		default:
			add("broker", code(names...), s.kind.accepts, def, s.doc)
		}
		if s.kafka != "" {
			add("differences", code(cmp.Or(s.broker, s.topic)), def, s.kafka)
		}
	}
	for _, r := range refusals {
		add("refused", strings.ReplaceAll(code(r.names...), ".`", ".*`"), r.advice)
	}
	return tables
}

func code(words ...string) string {
	if len(words) == 0 {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}

func markdown(rows [][]string) string {
	var out strings.Builder
	for _, row := range slices.Insert(rows, 1, slices.Repeat([]string{"---"}, len(rows[0]))) {
		fmt.Fprintf(&out, "| %s |\n", strings.Join(row, " | "))
	}
	return out.String()
}
