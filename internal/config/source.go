package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Sources are the places that settings come from. Set beats Env, which beats File.
type Sources struct {
	// File is the path of a Kafka server.properties, or empty.
	File string
	// Env is the environment, as from os.Environ. Only FIRN_* variables are read.
	Env []string
	// Set holds key=value pairs. A later one beats an earlier one.
	Set []string
}

const envPrefix = "FIRN_"

// A source's rank orders it against the others.
type rank int

const (
	fromFile rank = iota
	fromEnv
	fromFlag
)

// An assignment is one key=value as the user wrote it.
type assignment struct {
	key, text string
	rank      rank
	// origin lets the user find it: a file and line, a variable, or the flag.
	origin string
}

// Kubernetes gives every pod variables for each Service in its namespace, so a
// Service named firn or firn-something makes variables that look like settings.
var serviceLink = regexp.MustCompile(`^\w+_(SERVICE_HOST=|SERVICE_PORT(_\w+)?=|PORT_\d+_(TCP|UDP|SCTP)\w*=|PORT=(tcp|udp|sctp)://)`)

func (l *loader) readEnv(env []string) {
	for _, variable := range env {
		name, text, _ := strings.Cut(variable, "=")
		if rest, ok := strings.CutPrefix(name, envPrefix); ok && !serviceLink.MatchString(variable) {
			l.assign(assignment{key: strings.ReplaceAll(rest, "_", "."), text: text, rank: fromEnv, origin: name})
		}
	}
}

func envName(key string) string {
	return envPrefix + strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
}

func (l *loader) readFlags(pairs []string) {
	for _, pair := range pairs {
		key, text, ok := strings.Cut(pair, "=")
		if !ok {
			// What follows a mistaken separator may be a secret.
			if i := strings.IndexAny(pair, ": "); i >= 0 {
				pair = pair[:i]
			}
			l.problems = append(l.problems, fmt.Sprintf("--set: %s: must have the form key=value", pair))
			continue
		}
		l.assign(assignment{key: key, text: text, rank: fromFlag, origin: "--set"})
	}
}

// assign records a, replacing what a weaker source said. Sources are read weakest first.
func (l *loader) assign(a assignment) {
	a.key, a.text = strings.ToLower(strings.TrimSpace(a.key)), strings.TrimSpace(a.text)
	old, seen := l.given[a.key]
	if !seen {
		l.order = append(l.order, a.key)
	} else if a.rank == fromFile && old.text != a.text {
		l.reject(a, "is also set at %s, to another value; keep one of them", old.origin)
	}
	l.given[a.key] = a
}

var (
	quoted          = regexp.MustCompile(`^(?:"([^"]*)"|'([^']*)')(?:\s+[#;].*)?$`)
	trailingComment = regexp.MustCompile(`(^|\s+)[#;].*$`)

	errComment     = errors.New("is the end a comment or part of the value? Move a comment to a line of its own, or put the value in quotes")
	errPlaceholder = errors.New("${...} is not expanded; write the value out, or give it in a FIRN_* variable")
	errEncoding    = errors.New("is not valid UTF-8; save the file as UTF-8")
	errQuote       = errors.New("starts with an unmatched or typographic quote; remove the quotes")
)

// unwrap removes the quotes and the trailing comment that shells and other
// formats allow and that properties files and env files take literally.
func unwrap(text string, k kind) (string, error) {
	if m := quoted.FindStringSubmatch(text); m != nil {
		text = strings.TrimSpace(m[1] + m[2])
	} else if k.free && trailingComment.MatchString(text) {
		return "", errComment
	} else {
		text = trailingComment.ReplaceAllString(text, "")
	}
	switch {
	case strings.Contains(text, "${"):
		return "", errPlaceholder
	case strings.ContainsAny(text, "\uFFFD\x00"):
		return "", errEncoding
	case strings.IndexAny(text, `"'“”‘’`) == 0:
		return "", errQuote
	}
	return text, nil
}
