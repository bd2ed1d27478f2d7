package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"firn/internal/certs/certtest"
	"firn/localstack/launch"
)

// lockedCLI runs commands against a broker with a listener of each kind. Every password has "hunter" in it.
type lockedCLI struct {
	t         *testing.T
	firn      *launch.Firn
	authority *certtest.Authority
	// asAdmin and overTLS are flags for the SASL_SSL listener, with and without a login.
	asAdmin, overTLS string
}

func startLockedCLI(t *testing.T) *lockedCLI {
	c := &lockedCLI{t: t, authority: certtest.NewAuthority(t)}
	var err error
	c.firn, err = launch.StartFirnListening(t.Context(), firnBinary, t.TempDir(), []string{"SASL_PLAINTEXT", "SASL_SSL", "SSL"},
		"ssl.keystore.location="+c.authority.Issue("broker", time.Hour), "ssl.truststore.location="+c.authority.File,
		"listener.name.ssl.ssl.client.auth=required", "listener.name.sasl_plaintext.sasl.enabled.mechanisms=SCRAM-SHA-256",
		"bootstrap.user=admin", `bootstrap.password=hunter "two";`, "group.initial.rebalance.delay.ms=0")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.firn.Stop()) })
	c.overTLS = c.at("SASL_SSL") + " --tls-ca " + c.authority.File
	c.asAdmin = " --command-config " + c.file("\uFEFF"+strings.Join([]string{
		"bootstrap.servers=" + c.firn.Listeners["SASL_SSL"], "security.protocol=SASL_SSL", "sasl.mechanism=SCRAM-SHA-256",
		`sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \`,
		`  username="admin" \`, `  password="hunter \\"two\\";";`,
		"ssl.truststore.type=PEM", "ssl.truststore.location=" + c.authority.File,
	}, "\r\n"))
	return c
}

func (c *lockedCLI) at(listener string) string { return " --brokers " + c.firn.Listeners[listener] }

func (c *lockedCLI) file(text string) string {
	path := filepath.Join(c.t.TempDir(), "file")
	require.NoError(c.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (c *lockedCLI) must(stdin, args string) string {
	c.t.Helper()
	out, err := run(c.t, stdin, strings.Fields(args)...)
	require.NoError(c.t, err, "%s\n%s", args, out)
	require.NotContains(c.t, out, "hunter")
	return out
}

func (c *lockedCLI) fails(stdin, args, want string) (exitCode int) {
	c.t.Helper()
	out, err := run(c.t, stdin, strings.Fields(args)...)
	var exit *exec.ExitError
	require.ErrorAs(c.t, err, &exit, "%s\n%s", args, out)
	require.Contains(c.t, out, want, args)
	require.NotContains(c.t, out, "hunter")
	return exit.ExitCode()
}

func TestTheCommandsAddAUserAndGrantAndTakeAwayAccess(t *testing.T) {
	c := startLockedCLI(t)
	c.fails("hunter\n", "user add ann"+c.asAdmin, "at least 8")
	c.must("hunter-old\n", "user add ann"+c.asAdmin)
	password := c.file("\uFEFFhunter-new\r\n")
	c.must("", "user add ann --new-password-file "+password+c.asAdmin)
	require.Regexp(t, `(?m)^ann +SCRAM-SHA-256,SCRAM-SHA-512$`, c.must("", "user list"+c.asAdmin))
	asAnn := c.overTLS + " --user ann --password-file " + password
	for _, mechanism := range []string{"plain", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		c.must("", "topic list --mechanism "+mechanism+asAnn)
		c.fails("hunter-old", "topic list --user ann --password-file - --mechanism "+mechanism+c.overTLS, "wrong user name or password")
	}
	c.fails("one\n", "produce shop.orders"+asAnn, "TOPIC_AUTHORIZATION_FAILED")
	require.Equal(t, 4, c.fails("", "user list"+asAnn, "not allowed"))
	require.Equal(t, 4, c.fails("", "acl add ann --operation all --cluster"+asAnn, "not allowed"))
	require.Equal(t, 4, c.fails("", "cluster flush"+asAnn, "does not have everything"))

	const consumer = " ann --consumer --topic shop.orders --group billing"
	c.must("", "acl add ann --producer --topic shop. --prefix"+c.asAdmin)
	c.must("", "acl add"+consumer+c.asAdmin)
	c.must("hunter-new\none\n", "produce shop.orders --user ann --password-file -"+c.overTLS)
	t.Setenv("FIRNCLI_PASSWORD", "hunter-new")
	require.Equal(t, "one\n", c.must("", "consume shop.orders --group billing --exit --user ann"+c.overTLS))
	c.fails("", "consume shop.orders --group other --exit"+asAnn, "GROUP_AUTHORIZATION_FAILED")

	require.JSONEq(t, `{"added":[
		{"principal":"User:*","permission":"DENY","operation":"WRITE","resource":"TOPIC","name":"shop.orders","pattern":"LITERAL","host":"*"},
		{"principal":"User:*","permission":"DENY","operation":"CREATE","resource":"TOPIC","name":"shop.orders","pattern":"LITERAL","host":"*"}]}`,
		c.must("", "acl add * --deny --producer --topic shop.orders --json"+c.asAdmin))
	c.fails("two\n", "produce shop.orders"+asAnn, "TOPIC_AUTHORIZATION_FAILED")
	require.Equal(t, "one\n", c.must("", "consume shop.orders --exit"+asAnn))
	c.fails("", "acl add ann --operation read --topic t --host laptop"+c.asAdmin, "IP address")
	require.Equal(t, `PRINCIPAL  PERMISSION  OPERATION  RESOURCE  NAME   PATTERN   HOST
User:ann   ALLOW       WRITE      TOPIC     shop.  PREFIXED  *
User:ann   ALLOW       CREATE     TOPIC     shop.  PREFIXED  *
User:ann   ALLOW       DESCRIBE   TOPIC     shop.  PREFIXED  *
`, c.must("", "acl list ann --topic shop.refunds"+c.asAdmin))

	require.Contains(t, c.must("", "acl remove"+consumer+c.asAdmin), "ACLs removed: 3")
	c.fails("", "acl remove"+consumer+c.asAdmin, "no such ACL")
	c.fails("", "consume shop.orders --exit"+asAnn, "TOPIC_AUTHORIZATION_FAILED")
	require.Contains(t, c.must("", "acl remove * --all"+c.asAdmin), "ACLs removed: 2")
	require.Contains(t, c.must("", "acl remove User:ann --all"+c.asAdmin), "ACLs removed: 3")
	require.Equal(t, "[]\n", c.must("", "acl list --json"+c.asAdmin))
	c.fails("", "user delete bob ann"+c.asAdmin, `user "bob" does not exist`)
	c.fails("", "topic list"+asAnn, "wrong user name or password")

	c.must("", "acl add CN=app,O=Firn --operation describe --topic *"+c.asAdmin)
	require.Contains(t, c.must("", "topic list --tls-ca "+c.authority.File+" --tls-keystore "+c.authority.Issue("app", time.Hour)+c.at("SSL")), "shop.orders")
	require.Contains(t, c.must("", "cluster status --wait"+c.asAdmin), "is healthy")
}

func TestTheCommandsSayWhyTheyAreNotLetIn(t *testing.T) {
	c := startLockedCLI(t)
	stranger, trusting := certtest.NewAuthority(t), " --tls-ca "+c.authority.File
	login, open := " --user admin --password-file "+c.file("hunter-wrong"), " --brokers "+c.firn.Addr
	anyHost := " --command-config " + c.file("security.protocol=SSL\nssl.endpoint.identification.algorithm=\n")
	for flags, want := range map[string]string{
		c.overTLS + login:                        "wrong user name or password",
		c.overTLS:                                "expects a SASL login",
		c.at("SASL_PLAINTEXT"):                   "expects a SASL login",
		c.at("SASL_PLAINTEXT") + login:           "does not offer SCRAM-SHA-512; give --mechanism with one of SCRAM-SHA-256",
		c.at("SASL_PLAINTEXT") + " --tls":        "does not expect TLS",
		open + " --tls":                          "does not expect TLS",
		open + login:                             "does not expect a SASL login",
		c.at("SASL_SSL") + login:                 "expects TLS",
		c.at("SASL_SSL") + " --tls":              "certificate is not trusted",
		c.at("SASL_SSL") + anyHost:               "certificate is not trusted",
		c.overTLS + anyHost:                      "expects a SASL login",
		c.asAdmin + " --tls-ca " + stranger.File: "certificate is not trusted",
		c.asAdmin + " --user ann":                "needs a password",
		c.asAdmin + " --password-file hunter2":   "no such file",
		c.at("SSL") + trusting:                   "give --tls-keystore",
		c.at("SSL") + trusting + " --tls-keystore " + stranger.Issue("app", time.Hour):       "refuses the client certificate",
		c.at("SSL") + trusting + " --tls-keystore " + c.authority.Issue("app", -time.Minute): "expired",
	} {
		c.fails("", "topic list"+flags, want)
	}
	c.fails("", "cluster status --wait --timeout 1h"+c.overTLS+login, "wrong user name or password")
}
