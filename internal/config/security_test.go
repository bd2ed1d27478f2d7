package config

import (
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachListenerHasItsOwnSecurity(t *testing.T) {
	b, err := Load(Sources{
		Env: []string{"FIRN_LISTENER_NAME_SASL_SSL_SSL_KEYSTORE_LOCATION=own.pem"},
		Set: strings.Fields(`listeners=PLAINTEXT://localhost:1,MUTUAL://localhost:2,SASL_SSL://localhost:3 listener.security.protocol.map=MUTUAL:SSL
			ssl.keystore.location=common.pem ssl.truststore.location=ca.pem listener.name.mutual.ssl.client.auth=required
			listener.name.mutual.ssl.enabled.protocols=TLSv1.3 super.users=User:CN=a,O=b;User:c`),
	})
	require.NoError(t, err)
	open, mutual, sasl := b.Listeners[0], b.Listeners[1], b.Listeners[2]
	require.False(t, open.Authenticates())
	require.Nil(t, open.TLS)
	require.Equal(t, &TLS{"common.pem", "ca.pem", tls.RequireAndVerifyClientCert, tls.VersionTLS13, PrincipalRules{{}}}, mutual.TLS)
	require.Equal(t, &TLS{"own.pem", "ca.pem", tls.NoClientCert, tls.VersionTLS12, PrincipalRules{{}}}, sasl.TLS)
	require.Equal(t, []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}, sasl.Mechanisms)
	require.Equal(t, Access{Enforced: true, SuperUsers: []string{"User:CN=a,O=b", "User:c"}}, b.Access)
}

func TestSecuritySettingsThatWouldMisleadAreRefused(t *testing.T) {
	const sasl, secret = "listeners=SASL_PLAINTEXT://localhost:1 ", "hunter2"
	for set, want := range map[string]string{
		"listeners=SSL://localhost:1": "needs a PEM file with its certificate",
		"listeners=SSL://localhost:1 ssl.keystore.location=a ssl.client.auth=required": "authorities that sign its clients",
		"ssl.keystore.location=a":                                    "no effect on these listeners",
		"super.users=User:a":                                         "no effect on these listeners",
		"ssl.keystore.type=JKS":                                      "PEM",
		"ssl.key.password=" + secret:                                 "unencrypted keys",
		"sasl.jaas.config=" + secret:                                 "bootstrap.user",
		"ssl.principal.mapping.rules=RULE:(/x/":                      "missing closing )",
		sasl + "super.users=User:a,User:b":                           "semicolons",
		sasl + "sasl.enabled.mechanisms=GSSAPI":                      "SCRAM-SHA-256",
		sasl + "sasl.enabled.mechanisms=":                            "at least one",
		sasl + "listener.name.other.ssl.client.auth=required":        "no listener for clients is named OTHER",
		sasl + "bootstrap.user=a bootstrap.password=" + secret:       "at least 8 characters",
		sasl + "bootstrap.password=" + secret + secret:               "needs bootstrap.user",
		sasl + "bootstrap.user=a bootstrap.password.file=/not/there": "/not/there",
		"bucket.url=s3://history bucket.sse.kms.key.id=k":            "bucket.sse=kms",
		"bucket.sse=s3":                                              "local folder",
	} {
		_, err := Load(Sources{Set: strings.Fields(set)})
		require.ErrorContains(t, err, want, set)
		require.Equal(t, 1, strings.Count(err.Error(), "\n"), err)
		require.NotContains(t, err.Error(), secret)
	}
}

func TestTheBootstrapPasswordIsReadAsSavedAndNeverDescribed(t *testing.T) {
	const secret = "with # and space "
	file := filepath.Join(t.TempDir(), "password")
	require.NoError(t, os.WriteFile(file, []byte("\uFEFF"+secret+"\r\n"), 0o600))
	b, err := Load(Sources{Set: []string{"bootstrap.user=admin", "bootstrap.password.file=" + file}})
	require.NoError(t, err)
	require.Equal(t, secret, b.Access.BootstrapPassword)

	b, err = Load(Sources{Set: []string{"bootstrap.user=admin", "bootstrap.password=open-sesame"}})
	require.NoError(t, err)
	shown := []string{fmt.Sprint(b.Notes)}
	for _, e := range b.DescribeBroker(Dynamic{}) {
		for _, s := range append(e.Synonyms, Synonym{Value: e.Value}) {
			if s.Value != nil {
				shown = append(shown, *s.Value)
			}
		}
	}
	require.Contains(t, strings.Join(shown, " "), "admin")
	require.NotContains(t, strings.Join(shown, " "), "open-sesame")
}

func TestPrincipalRulesMapSubjects(t *testing.T) {
	rules, err := parsePrincipalRules(`RULE:^CN=(.*?),OU=Services.*$/$1/, RULE:CN=([^,]{1,9}),O=(\w+)/$1_at\/$2/U,RULE:^CN=(\w+)$/$1/L`)
	require.NoError(t, err)
	for subject, want := range map[string]string{"CN=Billing,OU=Services,O=x": "Billing", "CN=a,O=b": "A_AT/B", "CN=Ann": "ann"} {
		name, err := rules.Name(subject)
		require.NoError(t, err)
		require.Equal(t, want, name)
	}
	_, err = rules.Name("OU=x,CN=a,O=b")
	require.ErrorContains(t, err, "matches", "a rule must match the whole subject")
}
