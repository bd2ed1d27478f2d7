package config

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A kind is the set of values that a setting takes.
type kind struct {
	typ kmsg.ConfigType
	// accepts names the values for the docs.
	accepts string
	// free marks arbitrary text, in which a '#' may be meant literally.
	free bool
	// parse returns the canonical form of trimmed text. Its errors do not repeat the text.
	parse func(string) (string, error)
}

// Kafka allows this on a topic but not for a whole broker, where 0 is nearly always meant as "no limit".
var errZeroRetention = errors.New("0 would delete every record at once; use -1 for no limit")

func int32From(lo int64) kind { return integer(kmsg.ConfigTypeInt, lo, math.MaxInt32) }
func int64From(lo int64) kind { return integer(kmsg.ConfigTypeLong, lo, math.MaxInt64) }

func integer(typ kmsg.ConfigType, lo, hi int64) kind {
	accepts := fmt.Sprintf("%d to %d", lo, hi)
	switch {
	case lo == math.MinInt64:
		accepts = "any number"
	case hi == math.MaxInt64:
		accepts = fmt.Sprintf("%d or more", lo)
	}
	return kind{typ: typ, accepts: accepts, parse: func(text string) (string, error) {
		n, err := strconv.ParseInt(text, 10, 64)
		switch {
		case errors.Is(err, strconv.ErrSyntax):
			return "", errors.New("must be a whole number, without separators or a unit")
		case n < lo:
			return "", fmt.Errorf("must be at least %d", lo)
		case n > hi || err != nil:
			return "", fmt.Errorf("must be at most %d", hi)
		}
		return strconv.FormatInt(n, 10), nil
	}}
}

var (
	plainNumber = regexp.MustCompile(`^[-+]?\d+$`)
	binarySize  = regexp.MustCompile(`(?i)^(\d+ ?B|\d+(\.\d+)? ?[KMGTP]iB?)$`)
	vagueSize   = regexp.MustCompile(`(?i)^(\d+(?:\.\d+)?) ?([KMGTP])B?$`)
)

// size lets a number of bytes carry a binary unit. 1G and 1GB are refused: the
// JVM and most people mean 2^30 by them, Kubernetes and the SI mean 10^9.
func size(count kind) kind {
	return kind{typ: count.typ, accepts: "size, " + count.accepts, parse: func(text string) (string, error) {
		if plainNumber.MatchString(text) {
			return count.parse(text)
		}
		vague := vagueSize.FindStringSubmatch(text)
		if vague == nil && !binarySize.MatchString(text) {
			return "", errors.New("must be a number of bytes without separators, or a size such as 64MiB")
		}
		n, err := humanize.ParseBytes(text)
		if err != nil {
			return "", errors.New("is too large")
		}
		if vague != nil {
			return "", fmt.Errorf("the unit is ambiguous; write %s%siB for powers of 1024, or %d", vague[1], strings.ToUpper(vague[2]), n)
		}
		return count.parse(strconv.FormatUint(n, 10))
	}}
}

// orMinusOne also admits -1, which stands for "unset" or "no limit".
func (k kind) orMinusOne() kind {
	return kind{typ: k.typ, accepts: k.accepts + ", or -1", parse: func(text string) (string, error) {
		if text == "-1" {
			return text, nil
		}
		value, err := k.parse(text)
		if err != nil {
			return "", fmt.Errorf("%w; -1 is accepted too", err)
		}
		return value, nil
	}}
}

// only narrows a Kafka setting to the values that Firn can honour.
func (k kind) only(why string, supported ...string) kind {
	accepts := strings.TrimSuffix(strings.Join(supported, ", "), ", ")
	if slices.Contains(supported, "") {
		accepts += ", or empty"
	}
	return kind{typ: k.typ, accepts: accepts, parse: func(text string) (string, error) {
		value, err := k.parse(text)
		if err == nil && !slices.Contains(supported, value) {
			return "", fmt.Errorf("%s; use %s", why, supported[0])
		}
		return value, err
	}}
}

func oneOf(choices ...string) kind {
	accepts := strings.Join(choices, ", ")
	return kind{typ: kmsg.ConfigTypeString, accepts: accepts, parse: func(text string) (string, error) {
		for _, choice := range choices {
			if strings.EqualFold(text, choice) {
				return choice, nil
			}
		}
		return "", fmt.Errorf("must be one of: %s", accepts)
	}}
}

func boolean() kind {
	k := oneOf("true", "false")
	k.typ = kmsg.ConfigTypeBoolean
	return k
}

func ratio() kind { return decimal("0 to 1", 1) }
func price() kind { return decimal("0 or more", math.MaxFloat64) }

func decimal(accepts string, most float64) kind {
	return kind{typ: kmsg.ConfigTypeDouble, accepts: accepts, parse: func(text string) (string, error) {
		f, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(f) || f < 0 || f > most {
			return "", fmt.Errorf("must be a number, %s, such as 0.5", accepts)
		}
		return strconv.FormatFloat(f, 'f', -1, 64), nil
	}}
}

func freeText() kind {
	return kind{typ: kmsg.ConfigTypeString, accepts: "text", free: true, parse: func(text string) (string, error) {
		return text, nil
	}}
}

// shaped is text that matches pattern, which form shows to people.
func shaped(form, pattern string) kind {
	re := regexp.MustCompile(`^(?:` + pattern + `)$`)
	return kind{typ: kmsg.ConfigTypeString, accepts: "`" + form + "`", parse: func(text string) (string, error) {
		if !re.MatchString(text) {
			return "", fmt.Errorf("must have the form %s", form)
		}
		return text, nil
	}}
}

// listOf is a comma-separated set, which may be empty.
func listOf(item kind) kind {
	return kind{typ: kmsg.ConfigTypeList, accepts: "list of " + item.accepts, parse: func(text string) (string, error) {
		var values []string
		for _, field := range items(text) {
			value, err := item.parse(field)
			if err != nil {
				return "", fmt.Errorf("each item %w", err)
			}
			if !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
		return strings.Join(values, ","), nil
	}}
}

// items splits a list, leaving out the empty item after a stray comma.
func items(list string) []string {
	var out []string
	for field := range strings.SplitSeq(list, ",") {
		if field = strings.TrimSpace(field); field != "" {
			out = append(out, field)
		}
	}
	return out
}
