//go:build realparts

package compat

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// securityScript meets clusters without logins or ACLs. The tests of broker/kafkaapi compare those with them.
func securityScript() []func(*side) {
	return []func(*side){tryLogins, tryACLs, tryUsers, tryQuotas}
}

func tryLogins(s *side) {
	try(s, 1, func() *kmsg.SASLHandshakeRequest { return &kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"} }, nil)
	try(s, 1, func() *kmsg.SASLAuthenticateRequest {
		return &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00ann\x00secret")}
	}, nil)
}

func tryACLs(s *side) {
	filter := kmsg.DeleteACLsRequestFilter{ResourceType: 1, ResourcePatternType: 1, Operation: 1, PermissionType: 1}
	try(s, 1, func() *kmsg.DescribeACLsRequest {
		return &kmsg.DescribeACLsRequest{ResourceType: 1, ResourcePatternType: 1, Operation: 1, PermissionType: 1}
	}, nil)
	try(s, 1, func() *kmsg.DeleteACLsRequest {
		return &kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{filter}}
	}, nil)
	try(s, 1, func() *kmsg.CreateACLsRequest {
		return &kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: "any", ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:ann", Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
		}}}
	}, nil)
}

func tryUsers(s *side) {
	type (
		alter    = *kmsg.AlterUserSCRAMCredentialsRequest
		describe = *kmsg.DescribeUserSCRAMCredentialsRequest
	)
	describing := func(name string) describe {
		return &kmsg.DescribeUserSCRAMCredentialsRequest{Users: []kmsg.DescribeUserSCRAMCredentialsRequestUser{{Name: name}}}
	}
	adding := func() alter {
		name := s.newName()
		s.observe(3, describing(name))
		return &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
			{Name: name, Mechanism: 1, Iterations: 4096, Salt: []byte("sixteen bytes..."), SaltedPassword: make([]byte, 32)},
		}}
	}
	deleting := func(r alter) {
		r.Upsertions, r.Deletions = nil, []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: r.Upsertions[0].Name, Mechanism: 1}}
	}
	try(s, 2, adding, cases[alter]{
		"too few iterations":   func(r alter) { r.Upsertions[0].Iterations = 10 },
		"too many iterations":  func(r alter) { r.Upsertions[0].Iterations = 1 << 20 },
		"an unknown mechanism": func(r alter) { r.Upsertions[0].Mechanism = 9 },
		"no name":              func(r alter) { r.Upsertions[0].Name = "" },
		"a credential twice":   func(r alter) { r.Upsertions = slices.Repeat(r.Upsertions, 2) },
		"deleting":             func(r alter) { ask[kmsg.Response](s, 1, r); deleting(r) },
		"deleting an unknown":  deleting,

		"Both SCRAM mechanisms of a user in one request": func(r alter) {
			r.Upsertions = slices.Repeat(r.Upsertions, 2)
			r.Upsertions[1].Mechanism, r.Upsertions[1].SaltedPassword = 2, make([]byte, 64)
		},
	})
	known := adding()
	ask[kmsg.Response](s, 1, known)
	try(s, 1, func() describe { return describing(known.Upsertions[0].Name) }, cases[describe]{
		"an unknown user": func(r describe) { r.Users[0].Name = absent().name },
		"a user twice":    func(r describe) { r.Users = slices.Repeat(r.Users, 2) },
	})
}

func tryQuotas(s *side) {
	type (
		alter    = *kmsg.AlterClientQuotasRequest
		describe = *kmsg.DescribeClientQuotasRequest
	)
	describing := func(name string) describe {
		return &kmsg.DescribeClientQuotasRequest{Components: []kmsg.DescribeClientQuotasRequestComponent{{EntityType: "user", Match: &name}}}
	}
	setting := func() alter {
		name := s.newName()
		s.observe(3, describing(name))
		return &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{
			Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user", Name: &name}},
			Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: 5e6}},
		}}}
	}
	try(s, 2, setting, cases[alter]{
		"with a client id": func(r alter) {
			r.Entries[0].Entity = append(r.Entries[0].Entity, kmsg.AlterClientQuotasRequestEntryEntity{Type: "client-id"})
		},
		"removing":          func(r alter) { ask[kmsg.Response](s, 1, r); r.Entries[0].Ops[0].Remove = true },
		"only a check":      func(r alter) { r.ValidateOnly = true },
		"an unknown quota":  func(r alter) { r.Entries[0].Ops[0].Key = "colour" },
		"a negative rate":   func(r alter) { r.Entries[0].Ops[0].Value = -1 },
		"a fraction":        func(r alter) { r.Entries[0].Ops[0].Value = 1.5 },
		"an unknown entity": func(r alter) { r.Entries[0].Entity[0].Type = "planet" },
		"no entity":         func(r alter) { r.Entries[0].Entity = nil },

		"Quotas on request time, mutations or addresses": func(r alter) { r.Entries[0].Ops[0].Key, r.ValidateOnly = "request_percentage", true },
	})
	known := setting()
	ask[kmsg.Response](s, 1, known)
	try(s, 1, func() describe { return describing(*known.Entries[0].Entity[0].Name) }, cases[describe]{
		"strict":            func(r describe) { r.Strict = true },
		"any user":          func(r describe) { r.Components[0].MatchType, r.Components[0].Match = kmsg.QuotasMatchTypeAny, nil },
		"no name":           func(r describe) { r.Components[0].Match = nil },
		"an unknown entity": func(r describe) { r.Components[0].EntityType = "planet" },
		"an entity twice":   func(r describe) { r.Components = slices.Repeat(r.Components, 2) },
	})
}
