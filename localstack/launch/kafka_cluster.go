package launch

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
)

// StartKafkaCluster runs several Kafkas, each a broker and a KRaft voter, and
// returns node i+1 at index i. Settings are as for StartKafka.
func StartKafkaCluster(ctx context.Context, dir string, size int, settings ...string) ([]*Kafka, error) {
	var nodes []*Kafka
	var voters []string
	for id := 1; id <= size; id++ {
		k, err := newKafka(filepath.Join(dir, fmt.Sprint("node", id)))
		if err != nil {
			return nil, err
		}
		nodes, voters = append(nodes, k), append(voters, fmt.Sprint(id, "@", k.controllerAddr))
	}
	settings = override([]string{"controller.quorum.voters=" + strings.Join(voters, ",")}, settings)

	// None is ready until most are up.
	starts, ctx := errgroup.WithContext(ctx)
	for i, k := range nodes {
		starts.Go(func() error { return k.firstStart(ctx, i+1, settings) })
	}
	if err := starts.Wait(); err != nil {
		for _, k := range nodes {
			k.Kill()
		}
		return nil, err
	}
	return nodes, nil
}
