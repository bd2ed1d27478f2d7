package kafkaapi_test

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var update = flag.Bool("update", false, "rewrite the table of requests in docs/compatibility.md")

func TestTheDocsListTheRequestsThatAreServed(t *testing.T) {
	const path, columns = "../../docs/compatibility.md", 3
	inKafkasSpelling := strings.NewReplacer("ID", "Id", "ACL", "Acl", "SASL", "Sasl", "SCRAM", "Scram", "Assignments", "Reassignments")
	served := ask[*kmsg.ApiVersionsResponse](startFirn(t).dial(), kmsg.NewPtrApiVersionsRequest()).ApiKeys
	table := []byte(strings.Repeat("| Request | Versions ", columns) + "|\n" + strings.Repeat("|---|---", columns) + "|\n")
	rows := (len(served) + columns - 1) / columns
	for row := range rows {
		for i := row; i < len(served); i += rows {
			table = fmt.Appendf(table, "| %s | %d to %d ", inKafkasSpelling.Replace(kmsg.NameForKey(served[i].ApiKey)), served[i].MinVersion, served[i].MaxVersion)
		}
		table = append(table, "|\n"...)
	}
	have, err := os.ReadFile(path)
	require.NoError(t, err)
	block := regexp.MustCompile(`(?s)<!-- generated -->.*?<!-- end -->`)
	require.Regexp(t, block, string(have))
	want := block.ReplaceAllLiteralString(string(have), "<!-- generated -->\n"+strings.ReplaceAll(string(table), "0 to 0", "0")+"<!-- end -->")
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
		return
	}
	require.Equal(t, want, string(have), "run: go test ./broker/kafkaapi -run TheDocs -update")
}
