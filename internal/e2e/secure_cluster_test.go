package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryNodeGuardsItsHTTPByTheClustersUsersAndACLs(t *testing.T) {
	c := newCluster(t, 3, false, "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS",
		"bootstrap.user=admin", "bootstrap.password=hunter-admin", "http.pprof.enable=true", "logger.level=debug")
	c.start(1, 2, 3)
	everywhere := func(user, password string, want int) {
		for _, node := range c.Nodes {
			until(t, user+" gets "+http.StatusText(want), func() bool {
				req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+node.HTTPAddr+"/debug/pprof/", nil)
				require.NoError(t, err)
				req.SetBasicAuth(user, password)
				resp, err := http.DefaultClient.Do(req)
				require.NoError(t, err)
				require.NoError(t, resp.Body.Close())
				return resp.StatusCode == want
			})
		}
	}
	via := func(id int32, stdin, args string) {
		out, err := run(t, stdin, append(strings.Fields(args), "--brokers", c.node(id).Addr)...)
		require.NoError(t, err, out)
	}
	everywhere("admin", "hunter-admin", http.StatusOK)
	everywhere("admin", "hunter-guess", http.StatusUnauthorized)
	via(1, "hunter-ann\n", "user add ann")
	everywhere("ann", "hunter-ann", http.StatusForbidden)
	via(2, "", "acl add ann --operation describe --cluster")
	c.kill(3)
	require.NoError(t, c.node(3).Wipe())
	c.start(3)
	everywhere("ann", "hunter-ann", http.StatusOK)
	via(3, "", "user delete ann")
	everywhere("ann", "hunter-ann", http.StatusUnauthorized)
	for _, node := range c.Nodes {
		require.NotContains(t, node.Log(), "hunter")
	}
}
