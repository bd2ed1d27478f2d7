// Package pattern compiles the regular expressions that clients send, at a bounded cost.
package pattern

import (
	"fmt"
	"regexp"
	"regexp/syntax"
)

const (
	maxBytes = 8 << 10
	// maxSteps bounds an expression once its counted repeats are written out.
	maxSteps = 32 << 10
)

// Compile returns a test of whether a whole name matches an expression.
func Compile(expression string) (matches func(name string) bool, _ error) {
	if len(expression) > maxBytes {
		return nil, fmt.Errorf("a regular expression may have %d bytes", maxBytes)
	}
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, err
	}
	if steps(parsed) > maxSteps {
		return nil, fmt.Errorf("the regular expression repeats to more than %d steps", maxSteps)
	}
	compiled, err := regexp.Compile(expression)
	if err != nil {
		return nil, err
	}
	compiled.Longest()
	return func(name string) bool { return compiled.FindString(name) == name }, nil
}

func steps(e *syntax.Regexp) int {
	n := 1
	if e.Op == syntax.OpLiteral {
		n = len(e.Rune)
	}
	for _, sub := range e.Sub {
		n += steps(sub)
	}
	return n * max(e.Min, e.Max, 1)
}
