package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

const (
	// passwordVariable does not begin with FIRN_, which `firn serve` would take for a setting.
	passwordVariable = "FIRNCLI_PASSWORD"
	maxPasswordBytes = 4 << 10
)

// readPassword reads a file of one line, or for "-" the next line of standard input.
func readPassword(cmd *cobra.Command, flag, path string) (string, error) {
	read := fileText
	if path == "-" {
		read = func(string) (string, error) { return nextLine(cmd.InOrStdin()) }
	}
	text, err := read(path)
	if failure, ok := errors.AsType[*os.PathError](err); ok {
		err = failure.Err // without the path, in case it is the password itself
	}
	if err != nil {
		return "", fmt.Errorf("--%s: %w", flag, err)
	}
	password := strings.TrimRight(strings.TrimPrefix(text, "\uFEFF"), "\r\n")
	if password == "" || len(text) > maxPasswordBytes || !utf8.ValidString(password) || strings.ContainsAny(password, "\r\n\x00") {
		return "", fmt.Errorf("--%s: expected a password on one line of UTF-8, of up to %d bytes", flag, maxPasswordBytes)
	}
	return password, nil
}

func fileText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxPasswordBytes+1))
	return string(text), err
}

// nextLine reads byte by byte, to leave what follows for the command.
func nextLine(stdin io.Reader) (string, error) {
	if isTerminal(stdin) {
		return "", errors.New("pipe the password in or name a file, since a terminal would show it")
	}
	var line []byte
	for next := make([]byte, 1); next[0] != '\n' && len(line) <= maxPasswordBytes; line = append(line, next[0]) {
		if _, err := io.ReadFull(stdin, next); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return "", err
		}
	}
	return string(line), nil
}
