package config

import (
	"fmt"
	"iter"
	"os"
	"strings"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

func (l *loader) readFile(path string) error {
	raw, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("read settings: %w", err)
	}
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(raw))
	if err != nil || strings.ContainsRune(text, 0) {
		return fmt.Errorf("read settings: %s is not text; save it as UTF-8", path)
	}
	parser := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	for number, line := range logicalLines(text) {
		origin := fmt.Sprintf("%s:%d", path, number)
		p, err := parser.LoadBytes([]byte(line))
		if err != nil {
			// The parser's message would quote the line, which may hold a secret.
			l.problems = append(l.problems, origin+`: is not key=value; write a backslash in a value as \\`)
			continue
		}
		for key, value := range p.Map() {
			l.assign(assignment{key: key, text: value, rank: fromFile, origin: origin})
		}
	}
	if len(l.given) == 0 {
		// A template that failed to render looks just like this.
		l.note("%s holds no settings", path)
	}
	return nil
}

// logicalLines yields each line, with its continuation lines, and its number.
// The parser gets them one at a time because it reports neither where a key
// stands nor that it stands there twice.
func logicalLines(text string) iter.Seq2[int, string] {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	return func(yield func(int, string) bool) {
		for i := 0; i < len(lines); i++ {
			first, line := i+1, strings.TrimSpace(lines[i])
			if strings.IndexAny(line, "#!;") == 0 {
				continue
			}
			for continues(line) && i+1 < len(lines) {
				i++
				line = line[:len(line)-1] + strings.TrimSpace(lines[i])
			}
			if !yield(first, line) {
				return
			}
		}
	}
}

// continues reports whether line ends in a backslash that is not itself escaped.
func continues(line string) bool {
	return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1
}
