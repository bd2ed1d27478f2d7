package config

import (
	"cmp"
	"crypto/tls"
	"os"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	listenerPrefix    = "listener.name."
	minPasswordLength = 8
)

// TLS is how a listener encrypts, and what it asks of its clients' certificates.
type TLS struct {
	KeyStore, TrustStore string
	ClientAuth           tls.ClientAuthType
	MinVersion           uint16
	// Principals turn a certificate's subject into a user's name.
	Principals PrincipalRules
}

// Access says whom ACLs bind.
type Access struct {
	// Enforced is false if every client may do everything.
	Enforced     bool
	SuperUsers   []string
	AllowIfNoACL bool
	// BootstrapUser is empty if no administrator is to be made.
	BootstrapUser, BootstrapPassword string
}

// Authenticates reports whether a listener learns who its clients are.
func (l Listener) Authenticates() bool {
	return len(l.Mechanisms) > 0 || l.TLS != nil && l.TLS.ClientAuth != tls.NoClientCert
}

// listenerSetting splits a key that gives one listener its own value of a setting.
func listenerSetting(key string) (listener string, s *setting) {
	rest, ok := strings.CutPrefix(key, listenerPrefix)
	if !ok || brokerSettings[key] != nil {
		return "", nil
	}
	for _, s := range table {
		for _, n := range s.brokerNames() {
			if listener, ok := strings.CutSuffix(rest, "."+n.name); ok && s.perListener {
				return listener, s
			}
		}
	}
	return "", nil
}

// sameListener allows for variables, in whose names an underscore has become a dot.
func sameListener(inKey, name string) bool {
	return strings.EqualFold(strings.ReplaceAll(inKey, "_", "."), strings.ReplaceAll(name, "_", "."))
}

// listenerText returns a listener's own value of a setting, or else the common one.
func (l *loader) listenerText(e endpoint, name string) string {
	var best assignment
	for _, key := range l.order {
		if listener, s := listenerSetting(key); s != nil && s.broker == name && sameListener(listener, e.name) && l.given[key].rank >= best.rank {
			best = l.given[key]
		}
	}
	if best.key == "" {
		return l.text(name)
	}
	value, _ := parseAssignment(best, brokerSettings[name]) // checkListenerKeys reports it
	return value
}

func parseAssignment(a assignment, s *setting) (string, error) {
	text, err := unwrap(a.text, s.kind)
	if err != nil {
		return "", err
	}
	return s.kind.parse(text)
}

func (l *loader) checkListenerKeys(listeners []Listener) {
	for _, key := range l.order {
		name, s := listenerSetting(key)
		if s == nil {
			continue
		}
		if _, err := parseAssignment(l.given[key], s); err != nil {
			l.reject(l.given[key], "invalid value %.200q: %v", l.given[key].text, err)
		} else if !slices.ContainsFunc(listeners, func(other Listener) bool { return sameListener(name, other.Name) }) {
			l.reject(l.given[key], "no listener for clients is named %s", strings.ToUpper(name))
		}
	}
}

// secure fills in what a listener's protocol calls for.
func (l *loader) secure(out *Listener, e endpoint) {
	protocol := l.protocol(e)
	if strings.HasPrefix(protocol, "SASL_") {
		if out.Mechanisms = items(l.listenerText(e, "sasl.enabled.mechanisms")); out.Mechanisms == nil {
			l.refuse("sasl.enabled.mechanisms", "the listener %s needs at least one", e.name)
		}
	}
	if protocol == "SASL_PLAINTEXT" && !isLoopback(e.host) {
		l.note("listener %s does not encrypt, so records and PLAIN passwords can be read on the network; SASL_SSL does", e.name)
	}
	if protocol != "SSL" && protocol != "SASL_SSL" {
		return
	}
	t := &TLS{KeyStore: l.listenerText(e, "ssl.keystore.location"), TrustStore: l.listenerText(e, "ssl.truststore.location"), MinVersion: tls.VersionTLS13}
	t.ClientAuth = map[string]tls.ClientAuthType{"requested": tls.VerifyClientCertIfGiven, "required": tls.RequireAndVerifyClientCert}[l.listenerText(e, "ssl.client.auth")]
	t.Principals, _ = parsePrincipalRules(l.listenerText(e, "ssl.principal.mapping.rules")) // its kind has checked it
	if strings.Contains(l.listenerText(e, "ssl.enabled.protocols"), "TLSv1.2") {
		t.MinVersion = tls.VersionTLS12
	}
	if t.KeyStore == "" {
		l.refuse("ssl.keystore.location", "the listener %s uses %s, and needs a PEM file with its certificate and key", e.name, protocol)
	}
	if t.ClientAuth != tls.NoClientCert && t.TrustStore == "" {
		l.refuse("ssl.truststore.location", "the listener %s asks for certificates, and needs a PEM file with the authorities that sign its clients", e.name)
	}
	out.TLS = t
}

func (l *loader) access(listeners []Listener) Access {
	a := Access{
		Enforced:     l.text("authorizer.class.name") != "" || slices.ContainsFunc(listeners, Listener.Authenticates),
		AllowIfNoACL: l.text("allow.everyone.if.no.acl.found") == "true",
	}
	for principal := range strings.SplitSeq(l.text("super.users"), ";") {
		if principal = strings.TrimSpace(principal); strings.HasPrefix(principal, "User:") && !strings.Contains(principal, ",User:") {
			a.SuperUsers = append(a.SuperUsers, principal)
		} else if principal != "" {
			l.refuse("super.users", "%q must have the form User:name, with semicolons between several", principal)
		}
	}
	a.BootstrapUser, a.BootstrapPassword = l.text("bootstrap.user"), l.bootstrapPassword()
	if listeners == nil {
		return a
	}
	l.checkListenerKeys(listeners)
	// Whoever sets one of these believes that the broker is guarded.
	for name, effective := range map[string]bool{
		"super.users": a.Enforced, "allow.everyone.if.no.acl.found": a.Enforced,
		"ssl.keystore.location":   slices.ContainsFunc(listeners, func(l Listener) bool { return l.TLS != nil }),
		"sasl.enabled.mechanisms": slices.ContainsFunc(listeners, func(l Listener) bool { return l.Mechanisms != nil }),
	} {
		if l.values[name] != "" && !effective {
			l.refuse(name, "has no effect on these listeners; add one such as SASL_SSL://HOST:9094, or remove it")
		}
	}
	if a.BootstrapUser != "" && !a.Enforced {
		l.note("no listener authenticates, so every Kafka client may do everything; bootstrap.user guards only HTTP")
	}
	return a
}

func (l *loader) bootstrapPassword() string {
	password, file := l.text("bootstrap.password"), l.text("bootstrap.password.file")
	source := "bootstrap.password"
	if file != "" {
		text, err := os.ReadFile(file)
		if source = "bootstrap.password.file"; err != nil || password != "" {
			l.refuse(source, "%v", cmp.Or(err, errTwoPasswords))
			return ""
		}
		password = strings.TrimRight(strings.TrimPrefix(string(text), "\uFEFF"), "\r\n")
	}
	switch user := l.text("bootstrap.user"); {
	case !l.valid("bootstrap.user", "bootstrap.password", "bootstrap.password.file"), user+password+file == "":
	case user == "":
		l.refuse(source, "needs bootstrap.user beside it")
	case strings.HasPrefix(user, "User:"):
		l.refuse("bootstrap.user", "is a name such as admin, without User:")
	case len(password) < minPasswordLength || strings.ContainsAny(password, "\r\n\x00"):
		l.refuse(source, "bootstrap.user needs a password of at least %d characters, on one line of UTF-8", minPasswordLength)
	}
	return password
}

func password() kind {
	k := freeText()
	k.typ = kmsg.ConfigTypePassword
	return k
}
