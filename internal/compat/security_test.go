//go:build realparts

package compat

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"firn/internal/certs"
	"firn/internal/certs/certtest"
	"firn/localstack/launch"
)

// login is one way into a broker. It has a mechanism or a key store.
type login struct {
	protocol, addr, trustStore string
	mechanism, user, password  string
	keyStore                   string
}

func (l login) String() string {
	return strings.TrimSuffix(l.protocol+"-"+l.mechanism, "-")
}

func (l login) javaFile(t *testing.T) string {
	text := fmt.Sprintf("security.protocol=%s\nssl.truststore.type=PEM\nssl.truststore.location=%s\n", l.protocol, l.trustStore)
	if l.mechanism == "" {
		text += "ssl.keystore.type=PEM\nssl.keystore.location=" + l.keyStore
	} else {
		module := "scram.ScramLoginModule"
		if l.mechanism == "PLAIN" {
			module = "plain.PlainLoginModule"
		}
		text += fmt.Sprintf("sasl.mechanism=%s\nsasl.jaas.config=org.apache.kafka.common.security.%s required username=%q password=%q;",
			l.mechanism, module, l.user, l.password)
	}
	file := filepath.Join(t.TempDir(), "client.properties")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

func (l login) kcat(args ...string) []string {
	options := []string{"-b", l.addr, "-X", "security.protocol=" + l.protocol, "-X", "ssl.ca.location=" + l.trustStore}
	if l.mechanism == "" {
		options = append(options, "-X", "ssl.certificate.location="+l.keyStore, "-X", "ssl.key.location="+l.keyStore)
	} else {
		options = append(options, "-X", "sasl.mechanism="+l.mechanism, "-X", "sasl.username="+l.user, "-X", "sasl.password="+l.password)
	}
	return append(options, args...)
}

func (l login) franz(t *testing.T, opts ...kgo.Opt) *kgo.Client {
	if l.protocol != "SASL_PLAINTEXT" {
		authorities, err := certs.Authorities(l.trustStore)
		require.NoError(t, err)
		config := &tls.Config{RootCAs: authorities}
		if l.keyStore != "" {
			pair, err := certs.KeyPair(l.keyStore)
			require.NoError(t, err)
			// Otherwise Go would hold back a certificate whose authority the broker does not name.
			config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
		}
		opts = append(opts, kgo.DialTLSConfig(config))
	}
	if l.mechanism != "" {
		opts = append(opts, kgo.SASL(map[string]sasl.Mechanism{
			"PLAIN":         plain.Auth{User: l.user, Pass: l.password}.AsMechanism(),
			"SCRAM-SHA-256": scram.Auth{User: l.user, Pass: l.password}.AsSha256Mechanism(),
			"SCRAM-SHA-512": scram.Auth{User: l.user, Pass: l.password}.AsSha512Mechanism(),
		}[l.mechanism]))
	}
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(l.addr), kgo.MetadataMinAge(10*time.Millisecond))...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// javaSteps starts Steps.java, and returns a function that runs one step in it.
func javaSteps(t *testing.T) func(t *testing.T, words ...string) string {
	require.NoError(t, compileJava())
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 2*patience)
	t.Cleanup(cancel)
	cmd, err := kafkaJars().Program(ctx, buildDir, "Steps")
	require.NoError(t, err)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		stdin.Close()
		if err := cmd.Wait(); err != nil || t.Failed() {
			t.Errorf("Java ended with %v:\n%s", err, stderr.String()[max(0, stderr.Len()-4000):])
		}
	})
	replies := bufio.NewReader(stdout)
	return func(t *testing.T, words ...string) string {
		t.Helper()
		_, err := io.WriteString(stdin, strings.Join(words, "\t")+"\n")
		require.NoError(t, err)
		out, err := replies.ReadString(0)
		require.NoError(t, err, "%s\n%s", words, out)
		return strings.TrimSuffix(out, "\x00")
	}
}

func TestClientsLogInByEveryMechanismAsKafkasToolsAllow(t *testing.T) {
	t.Parallel()
	const adminPassword, password = "the-first-secret", "a-second-secret"
	binary, err := firnBinary()
	require.NoError(t, err)
	authority := certtest.NewAuthority(t)
	firn, err := launch.StartFirnListening(t.Context(), binary, t.TempDir(), []string{"SASL_PLAINTEXT", "SASL_SSL", "SSL"},
		"ssl.keystore.location="+authority.Issue("broker", time.Hour), "ssl.truststore.location="+authority.File,
		"listener.name.ssl.ssl.client.auth=required", "ssl.principal.mapping.rules=RULE:^CN=([^,]+).*$/$1/",
		"bootstrap.user=admin", "bootstrap.password="+adminPassword, "group.initial.rebalance.delay.ms=0")
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("Firn's log:\n" + firn.Log())
		}
		require.NoError(t, firn.Stop())
		require.NotContains(t, firn.Log(), "-secret")
	})

	logins := []login{{protocol: "SSL", addr: firn.Listeners["SSL"], trustStore: authority.File, keyStore: authority.Issue("app", time.Hour)}}
	for _, protocol := range []string{"SASL_PLAINTEXT", "SASL_SSL"} {
		for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
			logins = append(logins, login{protocol, firn.Listeners[protocol], authority.File, mechanism, "app", password, ""})
		}
	}
	app := logins[len(logins)-1]
	admin := app
	admin.user, admin.password = "admin", adminPassword
	java, adminFile := javaSteps(t), admin.javaFile(t)
	tool := func(name, args string) string {
		t.Helper()
		return java(t, append([]string{name, "--bootstrap-server", admin.addr, "--command-config", adminFile}, strings.Fields(args)...)...)
	}

	tool("kafka-configs", "--alter --user app --add-config SCRAM-SHA-256=[password="+password+"],SCRAM-SHA-512=[iterations=8192,password="+password+"]")
	tool("kafka-configs", "--alter --user app --add-config producer_byte_rate=1000000,consumer_byte_rate=2000000")
	tool("kafka-configs", "--alter --user-defaults --client replay --add-config consumer_byte_rate=3000000")
	described := tool("kafka-configs", "--describe --user app")
	for _, want := range []string{"SCRAM-SHA-256=iterations=4096", "SCRAM-SHA-512=iterations=8192", "producer_byte_rate=1000000", "consumer_byte_rate=2000000"} {
		require.Contains(t, described, want)
	}
	require.Contains(t, tool("kafka-configs", "--describe --entity-type users --entity-type clients"), "consumer_byte_rate=3000000")
	const grant = "--allow-principal User:app --producer --consumer --topic app- --group app- --resource-pattern-type prefixed"
	tool("kafka-acls", "--add "+grant)
	tool("kafka-acls", "--add --deny-principal User:app --operation All --topic app-closed")
	listed := tool("kafka-acls", "--list --topic app-closed --resource-pattern-type match")
	require.Contains(t, listed, "principal=User:app, host=*, operation=WRITE, permissionType=ALLOW")
	require.Contains(t, listed, "principal=User:app, host=*, operation=ALL, permissionType=DENY")

	stranger := certtest.NewAuthority(t).Issue("app", time.Hour)
	for _, right := range logins {
		wrong := right
		if wrong.password = "a-wrong-secret"; right.mechanism == "" {
			wrong.keyStore = stranger
		}
		t.Run(right.String(), func(t *testing.T) {
			together(t, map[string]func(*testing.T){
				"java": func(t *testing.T) {
					topic := "app-java-" + strings.ReplaceAll(right.String(), "_", "-")
					require.Equal(t, topic, java(t, "echo", right.addr, right.javaFile(t), topic))
					require.Contains(t, java(t, "echo", wrong.addr, wrong.javaFile(t), topic), "AuthenticationException")
				},
				"kcat":  func(t *testing.T) { requireKcatLogsIn(t, right, wrong) },
				"franz": func(t *testing.T) { requireFranzLogsIn(t, right, wrong) },
			})
		})
	}

	appFile := app.javaFile(t)
	require.Contains(t, java(t, "echo", app.addr, appFile, "app-closed"), "TopicAuthorizationException")
	require.Contains(t, java(t, "echo", app.addr, appFile, "other"), "TopicAuthorizationException")
	tool("kafka-acls", "--remove --force "+grant)
	require.NotContains(t, tool("kafka-acls", "--list"), "ALLOW")
	require.Contains(t, java(t, "echo", app.addr, appFile, "app-late"), "AuthorizationException")

	tool("kafka-configs", "--alter --user app --delete-config producer_byte_rate,consumer_byte_rate")
	tool("kafka-configs", "--alter --user app --delete-config SCRAM-SHA-256,SCRAM-SHA-512")
	users := tool("kafka-configs", "--describe --entity-type users")
	require.Contains(t, users, "'admin'")
	require.NotContains(t, users, "'app'")
	require.Contains(t, java(t, "echo", app.addr, appFile, "app-late"), "SaslAuthenticationException")
}

func requireKcatLogsIn(t *testing.T, right, wrong login) {
	topic := "app-kcat-" + strings.ReplaceAll(right.String(), "_", "-")
	run(t, topic, "kcat", right.kcat("-P", "-t", topic)...)
	require.Equal(t, topic+"\n", run(t, "", "kcat", right.kcat("-X", "auto.offset.reset=earliest", "-X", "fetch.wait.max.ms=20", "-c", "1", "-G", topic, topic)...))

	// kcat would go on trying, so its first complaint is taken as the answer.
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd, err := launch.Command(ctx, "kcat", wrong.kcat("-L", "-m", fmt.Sprint(patience.Seconds()))...)
	require.NoError(t, err)
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	complaint, _ := bufio.NewReader(stderr).ReadString('\n')
	cancel()
	require.Error(t, cmd.Wait())
	if wrong.mechanism == "" {
		require.Regexp(t, "alert|Disconnected|reset by peer|Broken pipe", complaint)
	} else {
		require.Contains(t, complaint, "Authentication failed")
	}
}

func requireFranzLogsIn(t *testing.T, right, wrong login) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	topic := "app-franz-" + strings.ReplaceAll(right.String(), "_", "-")
	producer := right.franz(t, kgo.AllowAutoTopicCreation())
	require.NoError(t, producer.ProduceSync(ctx, &kgo.Record{Topic: topic, Value: []byte(topic)}).FirstErr())
	fetches := right.franz(t, kgo.ConsumerGroup(topic), kgo.ConsumeTopics(topic)).PollFetches(ctx)
	require.NoError(t, fetches.Err())
	require.Equal(t, topic, string(fetches.Records()[0].Value))

	if err := wrong.franz(t).Ping(ctx); wrong.mechanism == "" {
		require.Regexp(t, "unknown certificate authority|reset by peer|broken pipe", err)
	} else {
		require.ErrorIs(t, err, kerr.SaslAuthenticationFailed)
	}
}
