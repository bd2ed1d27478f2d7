package config

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const secret = "cluster.secret=0123456789abcdef"

func nodeOfThree(more ...string) []string {
	return append([]string{
		"node.id=2", "bucket.url=s3://shared/firn", "controller.quorum.voters=1@a:9093,2@b:9093,3@c:9093",
		"listeners=PLAINTEXT://b:9092,CONTROLLER://:9093",
	}, more...)
}

func TestAVoterAdvertisesTheAddressThatTheOthersHave(t *testing.T) {
	c := load(t, nodeOfThree(secret)...).Cluster
	require.Equal(t, &Listener{Name: "CONTROLLER", Address: ":9093", AdvertisedHost: "b", AdvertisedPort: 9093}, c.Listener)
	require.True(t, c.Voter && !c.Lone)
}

func TestOtherNodesJoinWithoutAVote(t *testing.T) {
	for _, settings := range [][]string{
		{"node.id=4", "process.roles=broker"},
		{"controller.quorum.voters=", "controller.quorum.bootstrap.servers=a:9093"},
	} {
		c := load(t, nodeOfThree(append(settings, secret)...)...).Cluster
		require.False(t, c.Voter || c.Lone, settings)
	}
}

func TestAClusterOnLoopbackNeedsNoSecret(t *testing.T) {
	require.Empty(t, load(t, nodeOfThree("listeners=PLAINTEXT://b:9092,CONTROLLER://127.0.0.2:9093")...).Notes)
}

func TestUnsafeOrUnclearClustersAreRefused(t *testing.T) {
	for settings, want := range map[string]string{
		"":                                     "set cluster.secret",
		"cluster.secret=hunter2":               "at least 16 characters",
		secret + " bucket.url=":                "share one bucket",
		secret + " listeners=PLAINTEXT://b:1":  "CONTROLLER://b:9093",
		secret + " process.roles=broker":       "needs the controller role",
		keyStoreSetting + "=node.pem":          "together with",
		"controller.quorum.voters=2@a:1,2@b:1": "named once",
		"controller.quorum.voters=1@a:1,2@a:1": "named once",
		"listener.security.protocol.map=CONTROLLER:SSL,PLAINTEXT:PLAINTEXT": "uses SSL",
	} {
		_, err := Load(Sources{Set: nodeOfThree(strings.Fields(settings)...)})
		require.ErrorContains(t, err, want, settings)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestTheSecretIsNeverDescribed(t *testing.T) {
	e := entry(t, load(t, nodeOfThree(secret)...).DescribeBroker(Dynamic{}), "cluster.secret")
	require.True(t, e.Sensitive)
	require.Nil(t, e.Value)
	require.False(t, slices.ContainsFunc(e.Synonyms, func(s Synonym) bool { return s.Value != nil }))
}
