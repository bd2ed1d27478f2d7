package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"firn/meta"
)

// Doorkeeper checks passwords against the users that are in the metadata at the time.
type Doorkeeper struct {
	access func() *meta.Access
	// decoy makes up steady salts for users who do not exist.
	decoy []byte
	// hashing keeps a flood of logins to one processor.
	hashing chan struct{}
}

// NewDoorkeeper returns a Doorkeeper that reads the users from access.
func NewDoorkeeper(access func() *meta.Access) *Doorkeeper {
	return &Doorkeeper{access: access, decoy: []byte(rand.Text()), hashing: make(chan struct{}, 1)}
}

// verifier returns one that no password matches if the user has none.
func (d *Doorkeeper) verifier(user meta.User, name, mechanism string) meta.Verifier {
	if v, ok := user.Verifiers[mechanism]; ok {
		return v
	}
	return meta.Verifier{Salt: sign(ScramSHA256, d.decoy, mechanism+name), Iterations: MinIterations}
}

// Check returns the user who has a name and a password.
func (d *Doorkeeper) Check(ctx context.Context, name, password string) (*meta.User, error) {
	select {
	case d.hashing <- struct{}{}:
		defer func() { <-d.hashing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	user, _ := d.access().User(name)
	for _, mechanism := range []string{ScramSHA256, ScramSHA512} {
		stored := d.verifier(user, name, mechanism)
		if given, err := verifierOf(mechanism, password, stored.Salt, stored.Iterations); err == nil && hmac.Equal(given.StoredKey, stored.StoredKey) {
			return &user, nil
		}
	}
	return nil, ErrCredentials
}

// Login is one SASL exchange.
type Login struct {
	*Doorkeeper
	mechanism string
	// Name is whom the client claims to be, once it has said so.
	Name string

	// These last from SCRAM's first message to its second.
	user                      meta.User
	header, nonce, transcript string
}

// Begin starts an exchange by one of the mechanisms.
func (d *Doorkeeper) Begin(mechanism string) *Login {
	return &Login{Doorkeeper: d, mechanism: mechanism}
}

// Step answers a client's message. The exchange is over once it returns a user or an error.
func (l *Login) Step(ctx context.Context, message []byte) (reply []byte, user *meta.User, err error) {
	switch {
	case l.mechanism == Plain:
		user, err = l.plain(ctx, string(message))
		return []byte{}, user, err
	case l.nonce == "":
		reply, err = l.challenge(string(message))
		return reply, nil, err
	}
	return l.prove(string(message))
}

var (
	errMalformed     = errors.New("the message does not follow the mechanism")
	errImpersonation = errors.New("a user cannot log in on behalf of another")

	clientFirst = regexp.MustCompile(`(?s)^([ny],(?:a=([^,]*))?,)(n=([^,]+),r=([!-+\--~]+)(?:,.*)?)$`)
	clientFinal = regexp.MustCompile(`(?s)^(c=([^,]*),r=([^,]*)(?:,.*)?),p=([^,]*)$`)
	scramName   = strings.NewReplacer("=2C", ",", "=3D", "=")
)

func (l *Login) plain(ctx context.Context, message string) (*meta.User, error) {
	parts := strings.Split(message, "\x00")
	if len(parts) != 3 {
		return nil, errMalformed
	}
	if l.Name = parts[1]; parts[0] != "" && parts[0] != l.Name {
		return nil, errImpersonation
	}
	return l.Check(ctx, l.Name, parts[2])
}

func (l *Login) challenge(message string) ([]byte, error) {
	m := clientFirst.FindStringSubmatch(message)
	if m == nil {
		return nil, errMalformed
	}
	header, behalf, bare, name, nonce := m[1], m[2], m[3], m[4], m[5]
	if l.Name = scramName.Replace(name); behalf != "" && behalf != name {
		return nil, errImpersonation
	}
	l.user, _ = l.access().User(l.Name)
	v := l.verifier(l.user, l.Name, l.mechanism)
	l.header, l.nonce = header, nonce+rand.Text()
	reply := fmt.Sprintf("r=%s,s=%s,i=%d", l.nonce, base64.StdEncoding.EncodeToString(v.Salt), v.Iterations)
	l.transcript = bare + "," + reply + ","
	return []byte(reply), nil
}

func (l *Login) prove(message string) ([]byte, *meta.User, error) {
	m := clientFinal.FindStringSubmatch(message)
	// librdkafka before 2.6.1 puts its own nonce in front once more, and Kafka allows that.
	if m == nil || m[2] != base64.StdEncoding.EncodeToString([]byte(l.header)) || !strings.HasSuffix(m[3], l.nonce) {
		return nil, nil, errMalformed
	}
	key, err := base64.StdEncoding.DecodeString(m[4])
	if err != nil || len(key) != SaltedBytes(l.mechanism) {
		return nil, nil, errMalformed
	}
	v, transcript := l.verifier(l.user, l.Name, l.mechanism), l.transcript+m[1]
	subtle.XORBytes(key, key, sign(l.mechanism, v.StoredKey, transcript))
	if !hmac.Equal(digest(l.mechanism, key), v.StoredKey) {
		return nil, nil, ErrCredentials
	}
	return []byte("v=" + base64.StdEncoding.EncodeToString(sign(l.mechanism, v.ServerKey, transcript))), &l.user, nil
}
