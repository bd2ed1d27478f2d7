package meta

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Access is who may do what, and how fast. It keeps its pointer until any of it changes.
type Access struct {
	// All three are by their records' keys.
	Users  map[string]User
	ACLs   map[string]ACL
	Quotas map[string]Quota
}

// User is somebody who logs in with a password.
type User struct {
	Name string `json:"name"`
	// Created is the metadata's index before the user was added. It tells a new user from a deleted namesake.
	Created uint64 `json:"created"`
	// Super marks a user whom no ACL binds.
	Super bool `json:"super,omitempty"`
	// Verifiers are by the name of their SCRAM mechanism.
	Verifiers map[string]Verifier `json:"verifiers"`
}

// Verifier can check a password, and cannot stand in for it (RFC 5802).
type Verifier struct {
	Salt       []byte `json:"salt"`
	Iterations int    `json:"iterations"`
	StoredKey  []byte `json:"stored_key"`
	ServerKey  []byte `json:"server_key"`
}

// ACL allows or denies an operation on resources. The enumerations are stored by their names.
type ACL struct {
	Resource   kmsg.ACLResourceType        `json:"resource"`
	Pattern    kmsg.ACLResourcePatternType `json:"pattern"`
	Name       string                      `json:"name"`
	Principal  string                      `json:"principal"`
	Host       string                      `json:"host"`
	Operation  kmsg.ACLOperation           `json:"operation"`
	Permission kmsg.ACLPermissionType      `json:"permission"`
}

// Quota is the rates of an entity, in bytes a second on each broker, by their names in Kafka.
type Quota struct {
	Entity
	Rates map[string]float64 `json:"rates"`
}

// Entity is whom a quota is for.
type Entity struct {
	User   Selector `json:"user,omitzero"`
	Client Selector `json:"client,omitzero"`
}

// Selector is one name, or the default for all names. Its zero value leaves the part out.
type Selector struct {
	Name    string `json:"name,omitempty"`
	Default bool   `json:"default,omitempty"`
}

func (s Selector) key() string {
	if s.Default {
		return "*" // which a name has escaped
	}
	return url.QueryEscape(s.Name)
}

// Key is the key of the entity's quota.
func (e Entity) Key() string { return prefixQuota + e.User.key() + "/" + e.Client.key() }

// Key is the key of the ACL.
func (a ACL) Key() string {
	return fmt.Sprintf("%s%d/%d/%s/%s/%s/%d/%d", prefixACL, a.Resource, a.Pattern,
		url.QueryEscape(a.Name), url.QueryEscape(a.Principal), url.QueryEscape(a.Host), a.Operation, a.Permission)
}

func userKey(name string) string { return prefixUser + url.QueryEscape(name) }

// User returns the user with a name, and whether there is one.
func (a *Access) User(name string) (User, bool) {
	u, ok := a.Users[userKey(name)]
	return u, ok
}

// PutUser replaces a user, or removes one who has no verifier.
func (c *Change) PutUser(u User) { c.putOrDrop(userKey(u.Name), u, len(u.Verifiers) > 0) }

// PutQuota replaces an entity's quota, or removes one that has no rate.
func (c *Change) PutQuota(q Quota) { c.putOrDrop(q.Key(), q, len(q.Rates) > 0) }

// PutACL adds an ACL.
func (c *Change) PutACL(a ACL) { c.put(a.Key(), a) }

// DropACL removes an ACL.
func (c *Change) DropACL(a ACL) { c.drop(a.Key()) }

func (c *Change) putOrDrop(key string, value any, keep bool) {
	if keep {
		c.put(key, value)
	} else {
		c.drop(key)
	}
}

// ChangeTo returns the edits that make a into another.
func (a *Access) ChangeTo(other *Access) (c Change) {
	changeTo(&c, a.Users, other.Users)
	changeTo(&c, a.ACLs, other.ACLs)
	changeTo(&c, a.Quotas, other.Quotas)
	return c
}

func changeTo[Record any](c *Change, have, want map[string]Record) {
	for key := range have {
		if _, kept := want[key]; !kept {
			c.drop(key)
		}
	}
	for key, record := range want {
		if old, had := have[key]; !had || !reflect.DeepEqual(old, record) {
			c.put(key, record)
		}
	}
}

func (d draft) applyAccess(e Edit) error {
	if d.Access == d.inherited {
		d.Access = &Access{maps.Clone(d.Access.Users), maps.Clone(d.Access.ACLs), maps.Clone(d.Access.Quotas)}
	}
	switch {
	case strings.HasPrefix(e.Key, prefixUser):
		return applyTo(d.Access.Users, e)
	case strings.HasPrefix(e.Key, prefixACL):
		return applyTo(d.Access.ACLs, e)
	}
	return applyTo(d.Access.Quotas, e)
}

func applyTo[Record any](records map[string]Record, e Edit) error {
	if e.Value == nil {
		delete(records, e.Key)
		return nil
	}
	var r Record
	err := json.Unmarshal(e.Value, &r)
	records[e.Key] = r
	return err
}
