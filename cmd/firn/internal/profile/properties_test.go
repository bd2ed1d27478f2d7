package profile

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const (
	scramLogin = "security.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-256\n"
	jaas       = "sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required "
)

func TestAFileIsReadHoweverItWasSaved(t *testing.T) {
	const text = `bootstrap.servers = SASL_SSL://a:1, b:2
# the client of the billing service
security.protocol: sasl_ssl 
sasl.mechanism=SCRAM-SHA-512
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \
    username='zo\u00eb' \
    password="é ${a};=#\\"\\\\\\101";
acks=all
ssl.truststore.type=PEM
ssl.truststore.location=C:\\ca.pem
ssl.enabled.protocols=TLSv1.3
ssl.endpoint.identification.algorithm=`
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	require.NoError(t, err)
	for _, saved := range []string{text, "\uFEFF" + windows, utf16, strings.ReplaceAll(text, "é", "\xe9")} {
		p, err := parse([]byte(saved))
		require.NoError(t, err)
		require.Equal(t, Profile{
			Brokers: []string{"a:1", "b:2"}, TLS: true, TrustStore: `C:\ca.pem`, MinVersion: tls.VersionTLS13, AnyHost: true,
			Mechanism: "SCRAM-SHA-512", User: "zoë", Password: `é ${a};=#"\A`,
		}, p)
	}
}

func TestWhatWouldBeIgnoredIsRefusedWithoutTheSecret(t *testing.T) {
	for text, want := range map[string]string{
		"security.protocol=TLS":                                           "security.protocol must be",
		"security.protocl=SSL":                                            "security.protocl: firn would not act",
		"producer.security.protocol=SSL":                                  "would not act",
		"ssl.truststore.location=ca.pem":                                  "no effect unless security.protocol is SSL",
		"security.protocol=SASL_SSL":                                      "sasl.mechanism is missing",
		"security.protocol=SASL_SSL\nsasl.mechanism=GSSAPI":               "must be PLAIN",
		jaas + `username="a" password="hunter2";`:                         "no effect unless security.protocol is SASL_SSL",
		scramLogin + "ssl.keystore.type=JKS":                              "only PEM",
		scramLogin + "ssl.truststore.password=hunter2":                    "PKCS12",
		scramLogin + "ssl.key.password=hunter2":                           "unencrypted",
		scramLogin + "sasl.password=hunter2":                              "librdkafka",
		scramLogin + "config.providers=file":                              "would not act",
		scramLogin + jaas + "\nusername=\"a\"\npassword=\"hunter2\";":     "backslash",
		scramLogin + jaas + `username="a" password="hunter2;`:             "must have the form",
		scramLogin + jaas + `username=a password=hunter2 tokenauth=true;`: "an option besides",
		scramLogin + jaas + `username="a" password="\uhunter2";`:          "not a properties file",
	} {
		_, err := parse([]byte(text))
		require.ErrorContains(t, err, want, text)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAJavaStoreIsNamedAsSuch(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store")
	for _, start := range []string{"\xfe\xed\xfe\xed\x00", "\x30\x82\x04"} {
		require.NoError(t, os.WriteFile(path, []byte(start), 0o600))
		for _, p := range []Profile{{TrustStore: path}, {KeyStore: path}} {
			_, err := p.TLSConfig()
			require.ErrorContains(t, err, path+" looks like JKS, PKCS12")
		}
	}
}
