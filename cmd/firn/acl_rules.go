package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/cmd/firn/internal/client"
)

const (
	principalPrefix = "User:"
	clusterName     = "kafka-cluster"
)

func principalOf(user string) (string, error) {
	name := strings.TrimPrefix(user, principalPrefix)
	if name == "" {
		return "", errors.New("a user's name must not be empty; '*' is everyone")
	}
	return principalPrefix + name, nil
}

// ruleFlags describe the rules to add or remove.
type ruleFlags struct {
	topics, groups, transactionalIDs, operations []string
	cluster, prefix, producer, consumer, deny    bool
	host                                         string
}

func addRuleFlags(cmd *cobra.Command) *ruleFlags {
	f, flags := &ruleFlags{}, cmd.Flags()
	flags.StringSliceVar(&f.topics, "topic", nil, "a topic's `NAME`, or * for all; may be repeated")
	flags.StringArrayVar(&f.groups, "group", nil, "a group's `NAME`, or * for all; may be repeated")
	flags.StringArrayVar(&f.transactionalIDs, "transactional-id", nil, "a transactional `ID`, or * for all; may be repeated")
	flags.BoolVar(&f.cluster, "cluster", false, "the cluster itself")
	flags.BoolVar(&f.prefix, "prefix", false, "take each name as a prefix")
	flags.StringSliceVar(&f.operations, "operation", nil, "read, write, create, delete, alter, describe, describe-configs, alter-configs or all; may be repeated")
	flags.BoolVar(&f.producer, "producer", false, "what a producer needs on --topic and --transactional-id")
	flags.BoolVar(&f.consumer, "consumer", false, "what a consumer needs on --topic and --group")
	flags.BoolVar(&f.deny, "deny", false, "deny instead of allowing; a denial wins")
	flags.StringVar(&f.host, "host", "*", "only from this IP `ADDRESS` or CIDR range")
	return f
}

// resourceKind has the names given for one type of resource, and in words the operations that concern it.
type resourceKind struct {
	flag                      string
	kind                      kmsg.ACLResourceType
	names                     []string
	producer, consumer, valid string
}

func (f *ruleFlags) kinds() []resourceKind {
	var cluster []string
	if f.cluster {
		cluster = []string{clusterName}
	}
	return []resourceKind{
		{"topic", kmsg.ACLResourceTypeTopic, f.topics, "write create describe", "read describe", "read write create delete alter describe describe-configs alter-configs all"},
		{"group", kmsg.ACLResourceTypeGroup, f.groups, "", "read", "read delete describe describe-configs alter-configs all"},
		{"transactional-id", kmsg.ACLResourceTypeTransactionalId, f.transactionalIDs, "write describe", "", "write describe all"},
		{"cluster", kmsg.ACLResourceTypeCluster, cluster, "", "", "create delete alter describe describe-configs alter-configs cluster-action idempotent-write all"},
	}
}

func (f *ruleFlags) rules(principal string) (rules []client.ACL, _ error) {
	switch {
	case len(f.operations) == 0 && !f.producer && !f.consumer:
		return nil, errors.New("give --producer, --consumer or --operation")
	case (f.producer || f.consumer) && len(f.topics) == 0:
		return nil, errors.New("--producer and --consumer need --topic")
	case f.consumer && !f.deny && len(f.groups) == 0:
		return nil, errors.New("--consumer needs --group; for a reader without one, give --operation read")
	case f.prefix && f.cluster:
		return nil, errors.New("the cluster has no name for --prefix to match")
	case f.host == "":
		return nil, errors.New("--host must be an IP address, a CIDR range or *")
	}
	rule := client.ACL{Principal: principal, Host: f.host, Permission: kmsg.ACLPermissionTypeAllow, Pattern: kmsg.ACLResourcePatternTypeLiteral}
	if f.deny {
		rule.Permission = kmsg.ACLPermissionTypeDeny
	}
	if f.prefix {
		rule.Pattern = kmsg.ACLResourcePatternTypePrefixed
	}
	for _, k := range f.kinds() {
		for _, name := range k.names {
			if name == "" || strings.HasSuffix(name, "*") && (f.prefix || name != "*") {
				return nil, fmt.Errorf("--%s %q: give a name, * alone, or --prefix and the start of a name without *", k.flag, name)
			}
			operations, err := f.operationsOn(k)
			if err != nil {
				return nil, err
			}
			for _, operation := range operations {
				rule.Resource, rule.Name, rule.Operation = k.kind, name, operation
				rules = append(rules, rule)
			}
		}
	}
	if len(rules) == 0 {
		return nil, errors.New("give --topic, --group, --transactional-id or --cluster")
	}
	return rules, nil
}

func (f *ruleFlags) operationsOn(k resourceKind) ([]kmsg.ACLOperation, error) {
	var words []string
	if f.producer {
		words = strings.Fields(k.producer)
	}
	if f.consumer {
		words = append(words, strings.Fields(k.consumer)...)
	}
	if f.deny { // Denying one role must not take away what the other needs.
		words = slices.DeleteFunc(words, func(word string) bool { return word == "describe" })
	}
	if words = append(words, f.operations...); len(words) == 0 {
		return nil, fmt.Errorf("--%s needs --operation here", k.flag)
	}
	var operations []kmsg.ACLOperation
	for _, word := range words {
		operation, valid := operationOf(word), strings.Fields(k.valid)
		if !slices.ContainsFunc(valid, func(v string) bool { return operationOf(v) == operation }) {
			return nil, fmt.Errorf("--operation %q does not apply to --%s; give one of %s", word, k.flag, strings.Join(valid, ", "))
		}
		operations = append(operations, operation)
	}
	return operations, nil
}

// operationOf takes Kafka's spellings too, and gives Unknown for anything else.
func operationOf(word string) kmsg.ACLOperation {
	operation, _ := kmsg.ParseACLOperation(word)
	return operation
}
