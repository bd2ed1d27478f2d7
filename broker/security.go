package broker

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/netip"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/broker/auth"
	"firn/broker/console"
	"firn/internal/config"
	"firn/meta"
)

func (b *Broker) loadCertificates() (err error) {
	b.encryption = map[string]*tls.Config{}
	for _, l := range b.cfg.Listeners {
		if l.TLS == nil {
			continue
		}
		if b.encryption[l.Name], err = auth.ServerTLS(l.TLS, b.logger); err != nil {
			return fmt.Errorf("the listener %s: %w", l.Name, err)
		}
	}
	return nil
}

// bootstrap makes sure of the first administrator, and readies the checks.
func (b *Broker) bootstrap(ctx context.Context) error {
	settings, access := b.cfg.Access, func() *meta.Access { return b.meta.View().Access }
	b.doorkeeper, b.authorizer = auth.NewDoorkeeper(access), auth.NewAuthorizer(settings, access)
	if user, _ := access().User(settings.BootstrapUser); settings.BootstrapUser != "" && !user.Super {
		err := b.meta.Update(ctx, func(v *meta.View) (meta.Change, error) {
			return auth.Bootstrap(v, settings.BootstrapUser, settings.BootstrapPassword)
		})
		if err != nil {
			return fmt.Errorf("cannot create bootstrap.user: %w", err)
		}
	}
	if len(access().Users) == 0 && slices.ContainsFunc(b.cfg.Listeners, func(l config.Listener) bool { return l.Mechanisms != nil }) {
		b.logger.Warn("there are no users, so nobody can log in by SASL; set bootstrap.user and bootstrap.password")
	}
	return nil
}

// admitOperator lets those users into the HTTP listener who may describe the cluster.
func (b *Broker) admitOperator(ctx context.Context, from netip.Addr, name, password string) (who auth.Caller, err error) {
	if !b.ready.Load() {
		return who, console.ErrNotReady
	}
	who = auth.Caller{Name: name, Host: from}
	if who.Account, err = b.doorkeeper.Check(ctx, name, password); err != nil {
		return who, err
	}
	if !b.authorizer.Allows(who, kmsg.ACLOperationDescribe, auth.Resource{Type: kmsg.ACLResourceTypeCluster, Name: auth.ClusterName}) {
		return who, console.ErrForbidden
	}
	return who, nil
}
