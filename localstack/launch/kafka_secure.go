package launch

import (
	"context"
	"fmt"
)

// StartKafkaWithACLs is StartKafka with the standard authorizer, and returns the address
// of a second listener, on which users log in by SCRAM. Whoever uses Addr is a super user.
func StartKafkaWithACLs(ctx context.Context, dir string, settings ...string) (_ *Kafka, loginAddr string, _ error) {
	k, err := newKafka(dir)
	if err != nil {
		return nil, "", err
	}
	if loginAddr, err = k.reservePort(); err != nil {
		return nil, "", err
	}
	const scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
	guarded := append(k.alone(),
		fmt.Sprintf("listeners=PLAINTEXT://%s,SASL_PLAINTEXT://%s,CONTROLLER://%s", k.Addr, loginAddr, k.controllerAddr),
		"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
		"sasl.enabled.mechanisms=SCRAM-SHA-256,SCRAM-SHA-512",
		"listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config="+scram,
		"listener.name.sasl_plaintext.scram-sha-512.sasl.jaas.config="+scram,
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users=User:ANONYMOUS",
	)
	if err := k.firstStart(ctx, 1, override(guarded, settings)); err != nil {
		return nil, "", err
	}
	return k, loginAddr, nil
}
