package segment

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
)

// The files of a segment, which share its name.
const (
	extLog        = ".log"
	extIndex      = ".index"
	extTimeIndex  = ".timeindex"
	extCheckpoint = ".checkpoint"
	// extSpare is a second copy of a rewritten segment's checkpoint, which its records could not rebuild.
	extSpare = ".spare"
)

// name tells a segment from all others. A rewritten one never has the name of
// one that it replaces, so neither the journal nor a reader can confuse them.
type name struct {
	base int64
	// These are set for a rewritten segment. Its revision is above those that it replaces.
	end, revision int64
}

var namePattern = regexp.MustCompile(`^(\d{20})(?:\.(\d+)-(\d+))?(\..*)?$`)

func parseName(file string) (n name, ext string, ok bool) {
	m := namePattern.FindStringSubmatch(file)
	if m == nil {
		return n, "", false
	}
	base, err := strconv.ParseInt(m[1], 10, 64)
	end, _ := strconv.ParseInt(m[2], 10, 64) // 0 if there is none
	revision, _ := strconv.ParseInt(m[3], 10, 64)
	return name{base, end, revision}, m[4], err == nil
}

func (n name) rewritten() bool { return n.revision > 0 }

func (n name) replaces(old name) bool {
	return n.revision > old.revision && n.base <= old.base && old.base < n.end
}

// in returns the path of the segment's files, less their extension.
func (n name) in(dir string) string {
	if n.rewritten() {
		return filepath.Join(dir, fmt.Sprintf("%020d.%d-%d", n.base, n.end, n.revision))
	}
	return filepath.Join(dir, fmt.Sprintf("%020d", n.base))
}

// LogPath returns the path of the .log file that takes or took appends from base on.
func LogPath(dir string, base int64) string { return name{base: base}.in(dir) + extLog }
