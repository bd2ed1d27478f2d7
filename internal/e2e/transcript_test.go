package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestTranscripts runs each file of testdata/cli against one broker, which $B names.
func TestTranscripts(t *testing.T) {
	t.Parallel()
	firn := start(t, "group.initial.rebalance.delay.ms=0")
	testscript.Run(t, testscript.Params{
		Dir: "testdata/cli",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", filepath.Dir(firnBinary)+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("B", "--brokers="+firn.Addr)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits CODE PROGRAM ARGUMENT...
			"exits": func(script *testscript.TestScript, _ bool, args []string) {
				if err := script.Exec(args[1], args[2:]...); fmt.Sprint(err) != "exit status "+args[0] {
					script.Fatalf("it ended with %v", err)
				}
			},
		},
	})
}
