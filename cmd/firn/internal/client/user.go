package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// scramIterations is Kafka's default, and the least that it takes.
const scramIterations = 4096

// A User can log in by these mechanisms, and to Firn by PLAIN as well.
type User struct {
	Name       string   `json:"name"`
	Mechanisms []string `json:"mechanisms"`
}

// SetPassword creates the user if there is none. Only salted forms of the password are sent.
func (c *Client) SetPassword(ctx context.Context, name, password string) error {
	var both []kadm.UpsertSCRAM
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		both = append(both, kadm.UpsertSCRAM{User: name, Mechanism: mechanism, Iterations: scramIterations, Password: password})
	}
	return changeUser(name, both, func(changes []kadm.UpsertSCRAM) (kadm.AlteredUserSCRAMs, error) {
		for i := range changes {
			changes[i].Salt, changes[i].SaltedPassword = nil, nil // kadm leaves them behind, and then refuses them
		}
		return c.admin.AlterUserSCRAMs(ctx, nil, changes)
	})
}

// DeleteUser leaves the user's ACLs and quotas.
func (c *Client) DeleteUser(ctx context.Context, name string) error {
	described, err := c.admin.DescribeUserSCRAMs(ctx, name)
	if err == nil {
		err = described[name].Err
	}
	if errors.Is(err, kerr.ResourceNotFound) {
		return fmt.Errorf("user %q does not exist; see `firn user list`", name)
	} else if err != nil {
		return accessError(fmt.Sprintf("delete user %q", name), err, "")
	}
	var all []kadm.DeleteSCRAM
	for _, info := range described[name].CredInfos {
		all = append(all, kadm.DeleteSCRAM{User: name, Mechanism: info.Mechanism})
	}
	return changeUser(name, all, func(changes []kadm.DeleteSCRAM) (kadm.AlteredUserSCRAMs, error) {
		return c.admin.AlterUserSCRAMs(ctx, changes, nil)
	})
}

// changeUser makes all changes in one request, or one by one for Kafka, which refuses that.
func changeUser[T any](name string, changes []T, send func([]T) (kadm.AlteredUserSCRAMs, error)) error {
	results, err := send(changes)
	if err == nil {
		err = results[name].Err
	}
	if errors.Is(err, kerr.DuplicateResource) && len(changes) > 1 {
		if err := changeUser(name, changes[:1], send); err != nil {
			return err
		}
		return changeUser(name, changes[1:], send)
	}
	return accessError(fmt.Sprintf("change user %q", name), err, results[name].ErrMessage)
}

// ListUsers lists the users by name.
func (c *Client) ListUsers(ctx context.Context) ([]User, error) {
	described, err := c.admin.DescribeUserSCRAMs(ctx)
	if err == nil {
		err = described.Error()
	}
	if err != nil {
		return nil, accessError("list users", err, "")
	}
	users := []User{}
	for _, d := range described.Sorted() {
		user := User{Name: d.User}
		for _, info := range d.CredInfos {
			user.Mechanisms = append(user.Mechanisms, info.Mechanism.String())
		}
		users = append(users, user)
	}
	return users, nil
}

// accessError words the broker's refusal of something that concerns users or ACLs.
func accessError(action string, err error, message string) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.ClusterAuthorizationFailed):
		err = worded{err, "not allowed; reading needs Describe on the cluster, and changing needs Alter"}
	case message != "":
		err = worded{err, message}
	}
	return fmt.Errorf("%s: %w", action, err)
}
