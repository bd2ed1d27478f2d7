package kafkaapi

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/broker/auth"
	"firn/meta"
)

const maxSaltBytes = 1024

// scramMechanisms are by their numbers on the wire.
var scramMechanisms = map[int8]string{1: auth.ScramSHA256, 2: auth.ScramSHA512}

func (c *call) describeUsers(req *kmsg.DescribeUserSCRAMCredentialsRequest, resp *kmsg.DescribeUserSCRAMCredentialsResponse) {
	if resp.ErrorCode, resp.ErrorMessage = c.explain(c.onCluster(opDescribe)); resp.ErrorCode != 0 {
		return
	}
	access, asks := c.freshAccess(), map[string]int{}
	for _, u := range req.Users {
		asks[u.Name]++
	}
	if len(asks) == 0 {
		for _, u := range access.Users {
			asks[u.Name]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(asks)) {
		result := kmsg.DescribeUserSCRAMCredentialsResponseResult{User: name}
		switch user, exists := access.User(name); {
		case asks[name] > 1:
			result.ErrorCode, result.ErrorMessage = c.explain(refuse(kerr.DuplicateResource, "The request names this user twice."))
		case !exists:
			result.ErrorCode, result.ErrorMessage = c.explain(refuse(kerr.ResourceNotFound, "There is no user %q.", name))
		default:
			for _, number := range slices.Sorted(maps.Keys(scramMechanisms)) {
				if v, ok := user.Verifiers[scramMechanisms[number]]; ok {
					info := kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{Mechanism: number, Iterations: int32(v.Iterations)}
					result.CredentialInfos = append(result.CredentialInfos, info)
				}
			}
		}
		resp.Results = append(resp.Results, result)
	}
}

// credentialEdit removes a user's verifier, or with set replaces it.
type credentialEdit struct {
	mechanism int8
	set       *kmsg.AlterUserSCRAMCredentialsRequestUpsertion
}

func (c *call) alterUsers(req *kmsg.AlterUserSCRAMCredentialsRequest, resp *kmsg.AlterUserSCRAMCredentialsResponse) {
	edits := map[string][]credentialEdit{}
	for _, d := range req.Deletions {
		edits[d.Name] = append(edits[d.Name], credentialEdit{mechanism: d.Mechanism})
	}
	for _, u := range req.Upsertions {
		edits[u.Name] = append(edits[u.Name], credentialEdit{u.Mechanism, &u})
	}
	names, refusals := slices.Sorted(maps.Keys(edits)), map[string]error{}
	err := c.alterAccess(c.onCluster(opAlter), false, func(v *meta.View) (change meta.Change) {
		for _, name := range names {
			user, exists := v.Access.User(name)
			if refusals[name] = nil; !exists {
				user, refusals[name] = meta.User{Name: name, Created: v.Index}, checkRoom(len(v.Access.Users)+len(change), "users")
			}
			if refusals[name] = cmp.Or(refusals[name], editUser(&user, edits[name])); refusals[name] == nil {
				change.PutUser(user)
			}
		}
		return change
	})
	for _, name := range names {
		code, text := c.explain(cmp.Or(err, refusals[name]))
		resp.Results = append(resp.Results, kmsg.AlterUserSCRAMCredentialsResponseResult{User: name, ErrorCode: code, ErrorMessage: text})
	}
}

// editUser takes both mechanisms at once, which Kafka refuses, so that a password can change in one step.
func editUser(user *meta.User, edits []credentialEdit) error {
	if auth.CheckNames(user.Name) != nil {
		return refuse(kerr.UnacceptableCredential, "A user's name must be 1 to 1000 bytes of UTF-8, without NUL.")
	}
	verifiers, twice := map[string]meta.Verifier{}, repeated(edits, func(e credentialEdit) int8 { return e.mechanism })
	maps.Copy(verifiers, user.Verifiers)
	for _, e := range edits {
		mechanism, known := scramMechanisms[e.mechanism]
		switch _, exists := verifiers[mechanism]; {
		case !known:
			return refuse(kerr.UnsupportedSaslMechanism, "The mechanisms are %s and %s.", auth.ScramSHA256, auth.ScramSHA512)
		case twice[e.mechanism]:
			return refuse(kerr.DuplicateResource, "The request changes this credential twice.")
		case e.set == nil && !exists:
			return refuse(kerr.ResourceNotFound, "The user %q has no credential for %s.", user.Name, mechanism)
		case e.set == nil:
			delete(verifiers, mechanism)
		case e.set.Iterations < auth.MinIterations || e.set.Iterations > auth.MaxIterations:
			return refuse(kerr.UnacceptableCredential, "The iterations must be from %d to %d.", auth.MinIterations, auth.MaxIterations)
		case len(e.set.Salt) == 0 || len(e.set.Salt) > maxSaltBytes || len(e.set.SaltedPassword) != auth.SaltedBytes(mechanism):
			return refuse(kerr.UnacceptableCredential, "The salt must have 1 to %d bytes, and the salted password %d.", maxSaltBytes, auth.SaltedBytes(mechanism))
		default:
			verifiers[mechanism] = auth.NewVerifier(mechanism, bytes.Clone(e.set.Salt), e.set.SaltedPassword, int(e.set.Iterations))
		}
	}
	user.Verifiers = verifiers
	return nil
}
