package launch

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// Prometheus is a running Prometheus server.
type Prometheus struct {
	*Process
	URL string
}

// StartPrometheus scrapes some brokers five times a second as the job "firn", and evaluates a file of rules as often.
func StartPrometheus(ctx context.Context, dir, rules string, nodes ...*Firn) (*Prometheus, error) {
	process, err := newProcess("prometheus", dir)
	if err != nil {
		return nil, err
	}
	addr, err := process.reservePort()
	if err != nil {
		return nil, err
	}
	var targets []string
	for _, node := range nodes {
		targets = append(targets, node.HTTPAddr)
	}
	list, _ := json.Marshal(targets) // strings cannot fail
	config := filepath.Join(dir, "prometheus.yml")
	text := fmt.Appendf(nil, "global: {scrape_interval: 200ms, evaluation_interval: 200ms}\nrule_files: [%q]\n"+
		"scrape_configs: [{job_name: firn, static_configs: [{targets: %s}]}]\n", rules, list)
	if err := os.WriteFile(config, text, 0o644); err != nil {
		return nil, err
	}
	cmd, err := Command(context.WithoutCancel(ctx), "prometheus", "--config.file", config, "--web.listen-address", addr, "--storage.tsdb.path", filepath.Join(dir, "data"))
	if err != nil {
		return nil, err
	}
	p := &Prometheus{process, "http://" + addr}
	_, err = p.start(ctx, cmd, func(ctx context.Context) error { return probeHTTP(ctx, p.URL+"/-/ready") })
	return p, err
}
