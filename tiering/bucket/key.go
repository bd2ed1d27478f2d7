package bucket

import (
	"fmt"
	"io/fs"
	"strings"
	"unicode"
)

// checkKey accepts the keys that mean the same to every driver and cannot
// reach outside the bucket's prefix.
func checkKey(key string) error {
	if !fs.ValidPath(key) || key == "." || strings.ContainsFunc(key, unicode.IsControl) || strings.Contains(key, uploadMark) {
		return fmt.Errorf(`key %q is invalid: it must be printable names joined by "/", none of them empty, "." or "..", and without %q`, key, uploadMark)
	}
	return nil
}

func checkPrefix(prefix string) error {
	if prefix == "" {
		return nil
	}
	key, ok := strings.CutSuffix(prefix, "/")
	if !ok {
		return fmt.Errorf(`prefix %q is invalid: it must be empty or end in "/"`, prefix)
	}
	return checkKey(key)
}

func checkRead(key string, off int64) error {
	if off < 0 {
		return fmt.Errorf("offset %d is negative", off)
	}
	return checkKey(key)
}
