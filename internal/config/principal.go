package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var errTwoPasswords = errors.New("give either this or bootstrap.password")

// PrincipalRules are Kafka's ssl.principal.mapping.rules.
type PrincipalRules []principalRule

// A principalRule without a pattern is DEFAULT.
type principalRule struct {
	pattern           *regexp.Regexp
	template, recased string
}

var (
	ruleSyntax     = regexp.MustCompile(`^\s*(?:DEFAULT|RULE:((?:\\.|[^\\/])*)/((?:\\.|[^\\/])*)/([LU]?))\s*(?:,|$)`)
	groupReference = regexp.MustCompile(`\$(\d+)`)
	escaped        = regexp.MustCompile(`\\(.)`)
)

func principalRules() kind {
	k := freeText()
	k.accepts = "list of `RULE:pattern/replacement/[LU]`, `DEFAULT`"
	k.parse = func(text string) (string, error) {
		_, err := parsePrincipalRules(text)
		return text, err
	}
	return k
}

func parsePrincipalRules(text string) (rules PrincipalRules, err error) {
	for text != "" || rules == nil {
		m := ruleSyntax.FindStringSubmatch(text)
		if m == nil {
			return nil, errors.New("each rule must be DEFAULT or RULE:pattern/replacement/, which may end in L or U")
		}
		rule := principalRule{template: escaped.ReplaceAllString(groupReference.ReplaceAllString(m[2], "$${$1}"), "$1"), recased: m[3]}
		if strings.Contains(m[0], "RULE:") {
			if rule.pattern, err = regexp.Compile(`^(?:` + m[1] + `)$`); err != nil {
				return nil, err
			}
		}
		rules, text = append(rules, rule), text[len(m[0]):]
	}
	return rules, nil
}

// Name applies the first rule that matches a certificate's whole subject.
func (rules PrincipalRules) Name(subject string) (string, error) {
	for _, rule := range rules {
		switch {
		case rule.pattern == nil:
			return subject, nil
		case !rule.pattern.MatchString(subject):
		case rule.recased == "L":
			return strings.ToLower(rule.pattern.ReplaceAllString(subject, rule.template)), nil
		case rule.recased == "U":
			return strings.ToUpper(rule.pattern.ReplaceAllString(subject, rule.template)), nil
		default:
			return rule.pattern.ReplaceAllString(subject, rule.template), nil
		}
	}
	return "", fmt.Errorf("none of ssl.principal.mapping.rules matches %q", subject)
}
