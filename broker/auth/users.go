package auth

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"hash"

	"firn/meta"
)

// The mechanisms of SASL.
const (
	Plain       = "PLAIN"
	ScramSHA256 = "SCRAM-SHA-256"
	ScramSHA512 = "SCRAM-SHA-512"
)

// The iterations of a verifier have Kafka's bounds.
const (
	MinIterations = 4096
	MaxIterations = 16384
)

// ErrCredentials is the answer to a wrong user and to a wrong password alike.
var ErrCredentials = errors.New("invalid user name or password")

func hashOf(mechanism string) func() hash.Hash {
	if mechanism == ScramSHA512 {
		return sha512.New
	}
	return sha256.New
}

func sign(mechanism string, key []byte, text string) []byte {
	mac := hmac.New(hashOf(mechanism), key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func digest(mechanism string, data []byte) []byte {
	h := hashOf(mechanism)()
	h.Write(data)
	return h.Sum(nil)
}

// SaltedBytes is the length of a mechanism's salted passwords.
func SaltedBytes(mechanism string) int { return hashOf(mechanism)().Size() }

// NewVerifier returns the verifier of a password that has been salted already.
func NewVerifier(mechanism string, salt, salted []byte, iterations int) meta.Verifier {
	return meta.Verifier{
		Salt: salt, Iterations: iterations,
		StoredKey: digest(mechanism, sign(mechanism, salted, "Client Key")), ServerKey: sign(mechanism, salted, "Server Key"),
	}
}

func verifierOf(mechanism, password string, salt []byte, iterations int) (meta.Verifier, error) {
	salted, err := pbkdf2.Key(hashOf(mechanism), password, salt, iterations, SaltedBytes(mechanism))
	return NewVerifier(mechanism, salt, salted, iterations), err
}

// Bootstrap makes sure of a super user. One who exists keeps their password.
func Bootstrap(v *meta.View, name, password string) (change meta.Change, err error) {
	user, exists := v.Access.User(name)
	if user.Super {
		return nil, nil
	}
	if !exists {
		user = meta.User{Name: name, Created: v.Index, Verifiers: map[string]meta.Verifier{}}
		for _, mechanism := range []string{ScramSHA256, ScramSHA512} {
			if user.Verifiers[mechanism], err = verifierOf(mechanism, password, []byte(rand.Text()), MinIterations); err != nil {
				return nil, err
			}
		}
	}
	user.Super = true
	change.PutUser(user)
	return change, CheckNames(name)
}

// Current reports whether a caller's account, if it has one, still exists.
func (who Caller) Current(access *meta.Access) bool {
	if who.Account == nil {
		return true
	}
	now, exists := access.User(who.Name)
	return exists && now.Created == who.Account.Created
}
