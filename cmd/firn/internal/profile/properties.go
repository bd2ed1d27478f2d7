package profile

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read reads a Java client's properties file. It passes over settings such as
// acks, and refuses any that concerns security and would have no effect.
func Read(path string) (Profile, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return Profile{}, err
	}
	p, err := parse(raw)
	if err != nil {
		return Profile{}, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

func parse(raw []byte) (p Profile, err error) {
	settings, err := decode(raw)
	if err != nil {
		return p, err
	}
	protocol := strings.ToUpper(strings.TrimSpace(settings["security.protocol"]))
	if !slices.Contains([]string{"", "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}, protocol) {
		return p, errors.New("security.protocol must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")
	}
	p.TLS = strings.HasSuffix(protocol, "SSL")
	hasSASL := strings.HasPrefix(protocol, "SASL")
	var problems []error
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		switch err = p.set(key, strings.TrimSpace(settings[key])); {
		case err != nil:
			problems = append(problems, fmt.Errorf("%s: %w", key, err))
		case strings.HasPrefix(key, "ssl.") && !p.TLS:
			problems = append(problems, fmt.Errorf("%s: has no effect unless security.protocol is SSL or SASL_SSL", key))
		case strings.HasPrefix(key, "sasl.") && !hasSASL:
			problems = append(problems, fmt.Errorf("%s: has no effect unless security.protocol is SASL_SSL or SASL_PLAINTEXT", key))
		}
	}
	if _, given := settings["sasl.mechanism"]; hasSASL && !given {
		problems = append(problems, fmt.Errorf("sasl.mechanism is missing, which to Java means GSSAPI: %w", errMechanism))
	}
	return p, errors.Join(problems...)
}

func decode(raw []byte) (map[string]string, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(raw))
	if err != nil || strings.ContainsRune(text, 0) {
		return nil, errors.New("is not text; save it as UTF-8")
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	if !utf8.ValidString(text) {
		loader.Encoding = properties.ISO_8859_1
	}
	parsed, err := loader.LoadBytes([]byte(strings.ReplaceAll(text, "\r\n", "\n") + "\n"))
	if err != nil {
		// The parser's message may quote a secret.
		return nil, errors.New(`is not a properties file of key=value lines; write a backslash in a value as \\`)
	}
	return parsed.Map(), nil
}

var securityKey = regexp.MustCompile(`^((producer|consumer|admin)\.)?(ssl|sasl|security)\.|^config\.providers$`)

func (p *Profile) set(key, value string) (err error) {
	list := strings.Fields(strings.ReplaceAll(value, ",", " "))
	switch key {
	case "security.protocol":
	case "bootstrap.servers":
		for _, address := range list {
			if _, bare, hasProtocol := strings.Cut(address, "://"); hasProtocol {
				address = bare
			}
			p.Brokers = append(p.Brokers, address)
		}
	case "sasl.mechanism":
		if p.Mechanism = strings.ToUpper(value); !slices.Contains([]string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}, p.Mechanism) {
			return errMechanism
		}
	case "sasl.jaas.config":
		p.User, p.Password, err = parseJAAS(value)
	case "ssl.truststore.location":
		p.TrustStore = value
	case "ssl.keystore.location":
		p.KeyStore = value
	case "ssl.truststore.type", "ssl.keystore.type":
		if !strings.EqualFold(value, "PEM") {
			return errors.New(convertAdvice)
		}
	case "ssl.truststore.password", "ssl.keystore.password":
		return errors.New("is for JKS and PKCS12, and " + convertAdvice)
	case "ssl.key.password":
		return errors.New("the key must be unencrypted; decrypt it with `openssl pkey`")
	case "ssl.truststore.certificates", "ssl.keystore.key", "ssl.keystore.certificate.chain":
		return errors.New("put the PEM text in a file, and name it in ssl.truststore.location or ssl.keystore.location")
	case "ssl.endpoint.identification.algorithm":
		if p.AnyHost = value == ""; !p.AnyHost && !strings.EqualFold(value, "https") {
			return errors.New("must be https, or empty")
		}
	case "ssl.protocol":
		if !slices.Contains([]string{"TLS", "TLSv1.2", "TLSv1.3"}, value) {
			return errors.New("must be TLSv1.2 or TLSv1.3")
		}
	case "ssl.enabled.protocols":
		if !slices.Contains(list, "TLSv1.2") {
			if p.MinVersion = tls.VersionTLS13; !slices.Contains(list, "TLSv1.3") {
				return errors.New("must include TLSv1.2 or TLSv1.3")
			}
		}
	case "sasl.username", "sasl.password", "sasl.mechanisms", "ssl.ca.location", "ssl.certificate.location", "ssl.key.location":
		return errors.New("is librdkafka's; use Java's sasl.mechanism, sasl.jaas.config, ssl.truststore.location and ssl.keystore.location")
	default:
		if securityKey.MatchString(key) {
			return errors.New("firn would not act on it; remove it")
		}
	}
	return err
}

const jaasOption = `\s*([\w.-]+)\s*=\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s;"']+)`

var (
	jaasEntry   = regexp.MustCompile(`^[\w.]+\.(?:Plain|Scram)LoginModule\s*(?i:required|requisite|sufficient|optional)((?:` + jaasOption + `)*)\s*;?$`)
	jaasOptions = regexp.MustCompile(jaasOption)
	jaasEscape  = regexp.MustCompile(`\\([0-3][0-7]{2}|[0-7]{1,2}|.)`)

	errJAAS = errors.New(`must have the form org.apache.kafka.common.security.scram.ScramLoginModule required username="..." password="..."; ` +
		`(or plain.PlainLoginModule), with a backslash at the very end of each line that goes on`)
)

func parseJAAS(text string) (user, password string, _ error) {
	entry := jaasEntry.FindStringSubmatch(text)
	if entry == nil {
		return "", "", errJAAS
	}
	for _, option := range jaasOptions.FindAllStringSubmatch(entry[1], -1) {
		switch value := unquote(option[2]); option[1] {
		case "username":
			user = value
		case "password":
			password = value
		case "serviceName": // often copied in, and only Kerberos reads it
		default:
			return "", "", errors.New("has an option besides username and password, and firn would not act on it")
		}
	}
	if user == "" || password == "" {
		return "", "", errJAAS
	}
	return user, password, nil
}

// unquote follows java.io.StreamTokenizer, with which Kafka reads the entry.
func unquote(value string) string {
	if value[0] != '"' && value[0] != '\'' {
		return value
	}
	return jaasEscape.ReplaceAllStringFunc(value[1:len(value)-1], func(escape string) string {
		var code rune
		if _, err := fmt.Sscanf(escape, `\%o`, &code); err == nil {
			return string(code)
		}
		if i := strings.Index("abfnrtv", escape[1:]); i >= 0 {
			return "\a\b\f\n\r\t\v"[i : i+1]
		}
		return escape[1:]
	})
}
