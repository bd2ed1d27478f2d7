package e2e

import (
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

// get fetches a page. A login may be part of the URL.
func get(t *testing.T, url string) (status int, body string) {
	t.Helper()
	req, err := http.NewRequestWithContext(deadline(t), http.MethodGet, url, nil)
	require.NoError(t, err)
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return resp.StatusCode, string(text)
}

func TestTheConsoleShowsAUserOnlyWhatTheACLsAllow(t *testing.T) {
	t.Parallel()
	c := startLockedCLI(t)
	for _, topic := range []string{"readable", "listed", "hidden"} {
		c.must("", "topic create "+topic+" --config retention.ms=777777777"+c.asAdmin)
		c.must("a record of "+topic+"\n", "produce "+topic+c.asAdmin)
		c.must("", "group reset ours --execute --offset start --topic "+topic+c.asAdmin)
	}
	c.must("", "group reset theirs --execute --offset start --topic readable"+c.asAdmin)
	c.must("hunter-ann\n", "user add ann"+c.asAdmin)
	c.must("", "acl add ann --consumer --topic readable --group ours"+c.asAdmin)
	asAnn := "http://ann:hunter-ann@" + c.firn.HTTPAddr
	for url, want := range map[string]int{
		"http://" + c.firn.HTTPAddr + "/metrics": http.StatusUnauthorized, "http://ann:guess@" + c.firn.HTTPAddr: http.StatusUnauthorized, asAnn: http.StatusForbidden,
	} {
		status, _ := get(t, url)
		require.Equal(t, want, status, url)
	}

	c.must("", "acl add ann --operation describe --cluster --topic listed"+c.asAdmin)
	for _, page := range []struct {
		path   string
		status int
		has    string
	}{
		{"/topics", http.StatusOK, "listed"},
		{"/topics/readable", http.StatusOK, "ours"},
		{"/topics/readable/records", http.StatusOK, "a record of readable"},
		{"/topics/listed/records", http.StatusForbidden, "may not read"},
		{"/groups", http.StatusOK, "ours"},
		{"/group?name=ours", http.StatusOK, "lag: 2 "},
		{"/metrics", http.StatusOK, `firn_consumer_lag{group="ours"} 3`},
	} {
		status, body := get(t, asAnn+page.path)
		require.Equal(t, page.status, status, page.path)
		require.Contains(t, body, page.has, page.path)
		if page.path != "/metrics" { // which names groups, as ListGroups does to whoever may describe the cluster
			require.NotRegexp(t, "/topics/hidden|theirs|record of listed|777777777", body, page.path)
		}
	}
	for _, path := range []string{"/topics/hidden", "/topics/hidden/records", "/topics/absent", "/group?name=theirs"} {
		status, body := get(t, asAnn+path)
		require.Equal(t, http.StatusNotFound, status, path)
		require.Contains(t, body, "it does not exist, or you may not describe it")
	}
}
