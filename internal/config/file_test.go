package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func TestFilesAsPeopleSaveThemReadLikeCleanOnes(t *testing.T) {
	const clean = "node.id=7\nlog.dirs=/data/größe\nhttp.pprof.enable=true\nlisteners=PLAINTEXT://a:1,CONTROLLER://a:2\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	want, err := Load(Sources{File: file(t, clean)})
	require.NoError(t, err)

	for name, content := range map[string]string{
		"byte order mark":    "\uFEFF" + clean,
		"UTF-16":             utf16,
		"CRLF":               strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                 strings.ReplaceAll(clean, "\n", "\r"),
		"no final newline":   strings.TrimSpace(clean),
		"spaces":             strings.NewReplacer("\n", " \t\n  ", "=", " = ").Replace(clean),
		"colons":             strings.ReplaceAll(clean, "=", ": "),
		"capitals":           strings.NewReplacer("true", "TRUE", "node", "Node").Replace(clean),
		"quotes":             strings.NewReplacer("=", `="`, "\n", "\"\n").Replace(clean),
		"quotes and comment": strings.NewReplacer("=", "='", "\n", "' # why\n").Replace(clean),
		"trailing comment":   strings.Replace(clean, "7", "7 # the id", 1),
		"continued CRLF":     strings.Replace(clean, ",", ",\\ \r\n   ", 1),
		"comment ends in \\": "# C:\\\n" + clean,
		"Latin-1 comment":    "# gr\xf6\xdfe\n" + clean,
		"repeated line":      clean + "node.id=7\n",
	} {
		got, err := Load(Sources{File: file(t, content)})
		require.NoError(t, err, name)
		require.Equal(t, want, got, name)
	}
}

func TestAmbiguousFilesSayWhatIsAmbiguous(t *testing.T) {
	for content, want := range map[string]string{
		"node.id=1\n\nnode.id=2":    ":3: node.id: is also set at ",
		"log.dirs=/data # the disk": "comment or part of the value",
		"log.dirs=/gr\xf6\xdfe":     "save the file as UTF-8",
		"log.dirs=“/data”":          "quote",
		"[broker]\nnode.id=1":       ":1: is not key=value",
		"node.id\u200b=1":           `node.id\u200b: unknown setting`,
		"=1":                        ":1: is not key=value",
		"n\x00o\x00":                "save it as UTF-8",
	} {
		_, err := Load(Sources{File: file(t, content)})
		require.ErrorContains(t, err, want, content)
	}
}

func TestAnEmptyFileIsNoted(t *testing.T) {
	b, err := Load(Sources{File: file(t, "")})
	require.NoError(t, err)
	require.Len(t, b.Notes, 1)
	require.Contains(t, b.Notes[0], "holds no settings")
}

func TestMissingFileIsNamed(t *testing.T) {
	_, err := Load(Sources{File: "testdata/absent.properties"})
	require.ErrorContains(t, err, "absent.properties")
}
