package auth_test

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"net/netip"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/broker/auth"
	"firn/internal/config"
	"firn/meta"
)

func accessAfter(t testing.TB, change meta.Change) func() *meta.Access {
	v, err := meta.NewView().With(meta.Position{}, change)
	require.NoError(t, err)
	return func() *meta.Access { return v.Access }
}

func TestDenialsWinAndPatternsCoverOnlyWhatTheyName(t *testing.T) {
	const (
		literal, prefixed = kmsg.ACLResourcePatternTypeLiteral, kmsg.ACLResourcePatternTypePrefixed
		allow, deny       = kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeDeny
		read, write, see  = kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe
		topic             = kmsg.ACLResourceTypeTopic
	)
	var change meta.Change
	rule := func(permission kmsg.ACLPermissionType, user, host string, op kmsg.ACLOperation, pattern kmsg.ACLResourcePatternType, name string) {
		change.PutACL(meta.ACL{Resource: topic, Pattern: pattern, Name: name, Principal: "User:" + user, Host: host, Operation: op, Permission: permission})
	}
	rule(allow, "ann", "*", read, prefixed, "pay")
	rule(deny, "ann", "*", read, literal, "payroll")
	rule(allow, "*", "0:0:0:0:0:0:0:1", write, literal, "local")
	rule(allow, "bob", "*", write, prefixed, "logs.a")
	rule(deny, "bob", "*", kmsg.ACLOperationAll, prefixed, "logs")
	rule(allow, "eve", "*", write, prefixed, "a")
	rule(deny, "eve", "*", write, literal, "a")
	caller := func(name, host string) auth.Caller { return auth.Caller{Name: name, Host: netip.MustParseAddr(host)} }
	ann, bob := caller("ann", "127.0.0.1"), caller("bob", "127.0.0.1")

	a := auth.NewAuthorizer(config.Access{Enforced: true}, accessAfter(t, change))
	lenient := auth.NewAuthorizer(config.Access{Enforced: true, AllowIfNoACL: true}, accessAfter(t, change))
	for _, c := range []struct {
		who                auth.Caller
		op                 kmsg.ACLOperation
		name               string
		allowed, leniently bool
	}{
		{ann, read, "pay", true, true}, {ann, see, "payments", true, true}, {ann, write, "pay", false, false}, {ann, read, "pa", false, true},
		{ann, read, "payroll", false, false}, {ann, see, "payroll", true, true}, {bob, read, "pay", false, false},
		{ann, write, "local", false, false}, {caller("ann", "::1"), write, "local", true, true}, {bob, see, "logs.a", false, false},
	} {
		require.Equal(t, c.allowed, a.Allows(c.who, c.op, auth.Resource{Type: topic, Name: c.name}), c)
		require.Equal(t, c.leniently, lenient.Allows(c.who, c.op, auth.Resource{Type: topic, Name: c.name}), c)
	}
	require.False(t, a.Allows(ann, read, auth.Resource{Type: kmsg.ACLResourceTypeGroup, Name: "pay"}))
	require.False(t, a.AllowsAny(ann, write, topic))
	require.False(t, a.AllowsAny(bob, write, topic))
	require.True(t, a.AllowsAny(caller("eve", "127.0.0.1"), write, topic))
}

func TestQuotasAreSharedAsTheirEntitySays(t *testing.T) {
	var change meta.Change
	set := func(user, client meta.Selector, rate float64) {
		change.PutQuota(meta.Quota{Entity: meta.Entity{User: user, Client: client}, Rates: map[string]float64{auth.ProduceRate: rate}})
	}
	set(meta.Selector{Name: "ann"}, meta.Selector{}, 100)
	set(meta.Selector{Name: "ann"}, meta.Selector{Name: "*"}, 1000)
	set(meta.Selector{}, meta.Selector{Default: true}, 10)
	access, meters, now := accessAfter(t, change)(), &auth.Meters{}, time.Now()
	charge := func(user, client string, bytes int64) time.Duration {
		return meters.For(access, auth.ProduceRate, user, client).Charge(bytes, now)
	}
	require.Zero(t, charge("ann", "a", 100), "a second is saved up")
	require.Equal(t, 2*time.Second, charge("ann", "b", 200), "a user's clients share")
	require.Equal(t, time.Second, charge("ann", "*", 2000))
	require.Equal(t, time.Second, charge("bob", "a", 20))
	require.Equal(t, 2*time.Second, charge("eve", "a", 10), "a client id's users share")
	require.Zero(t, charge("eve", "b", 10))
	require.Zero(t, meters.For(access, auth.FetchRate, "ann", "a").Charge(1<<40, now))
	now = now.Add(time.Hour)
	require.Equal(t, time.Second, charge("ann", "a", 200), "and no more than a second")
}

func doorkeeper(t testing.TB) *auth.Doorkeeper {
	change, err := auth.Bootstrap(meta.NewView(), "ann", "open sesame")
	require.NoError(t, err)
	return auth.NewDoorkeeper(accessAfter(t, change))
}

func TestAScramProofIsGoodForOneExchange(t *testing.T) {
	const first = "n=ann,r=abc"
	d, encoding := doorkeeper(t), base64.StdEncoding
	begin := func() (*auth.Login, string) {
		login := d.Begin(auth.ScramSHA256)
		challenge, _, err := login.Step(t.Context(), []byte("n,,"+first))
		require.NoError(t, err)
		return login, string(challenge)
	}
	login, challenge := begin()
	parts := regexp.MustCompile(`^r=(.*),s=(.*),i=4096$`).FindStringSubmatch(challenge)
	salt, err := encoding.DecodeString(parts[2])
	require.NoError(t, err)
	salted, err := pbkdf2.Key(sha256.New, "open sesame", salt, 4096, sha256.Size)
	require.NoError(t, err)
	sign := func(key []byte, text string) []byte {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		return mac.Sum(nil)
	}
	final, proof := "c=biws,r=abc"+parts[1], sign(salted, "Client Key") // with the nonce as older librdkafka sends it
	stored := sha256.Sum256(proof)
	subtle.XORBytes(proof, proof, sign(stored[:], first+","+challenge+","+final))
	message := []byte(final + ",p=" + encoding.EncodeToString(proof))

	_, user, err := login.Step(t.Context(), message)
	require.NoError(t, err)
	require.Equal(t, "ann", user.Name)
	replayed, _ := begin()
	_, user, err = replayed.Step(t.Context(), message)
	require.Error(t, err)
	require.Nil(t, user)
}

func FuzzScram(f *testing.F) {
	d := doorkeeper(f)
	f.Add([]byte("n,,n=ann,r=abc"), "c=biws,r=", ",p="+base64.StdEncoding.EncodeToString(make([]byte, sha256.Size)))
	f.Fuzz(func(t *testing.T, first []byte, beforeNonce, afterNonce string) {
		login := d.Begin(auth.ScramSHA256)
		challenge, user, err := login.Step(t.Context(), first)
		if require.Nil(t, user); err == nil {
			nonce := regexp.MustCompile(`^r=([^,]*)`).FindSubmatch(challenge)[1]
			_, user, err = login.Step(t.Context(), []byte(beforeNonce+string(nonce)+afterNonce))
			require.Error(t, err)
			require.Nil(t, user)
		}
	})
}
