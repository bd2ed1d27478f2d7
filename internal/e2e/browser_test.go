//go:build realparts

package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

var screenshots = flag.String("screenshots", "", "save a picture of each page of the console in this folder")

// browser is a tab of headless Chromium that can reach only loopback.
type browser struct {
	t    *testing.T
	tab  context.Context
	site string
}

func openBrowser(t *testing.T, addr string) *browser {
	path, err := exec.LookPath("chromium")
	require.NoError(t, err, "install it, for example with `apt-get install chromium`")
	process, stop := chromedp.NewExecAllocator(deadline(t), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-gpu", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(stop)
	tab, closeTab := chromedp.NewContext(process)
	t.Cleanup(closeTab)
	require.NoError(t, chromedp.Listen(tab, func(event any) {
		if thrown, ok := event.(*runtime.EventExceptionThrown); ok {
			t.Errorf("a script failed: %v", thrown.ExceptionDetails)
		} else if added, ok := event.(*log.EventEntryAdded); ok && added.Entry.Source == "security" {
			t.Errorf("a page broke its own policy: %s", added.Entry.Text)
		}
	}))
	return &browser{t, tab, "http://" + addr}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.tab, steps...))
}

func (b *browser) open(path string) { b.do(chromedp.Navigate(b.site + path)) }

// await returns once a JavaScript expression holds, which may be on a page that is yet to load.
func (b *browser) await(format string, args ...any) {
	b.t.Helper()
	condition := fmt.Sprintf(format, args...)
	until(b.t, condition, func() bool {
		holds, _ := chromedp.Run(b.tab, chromedp.Evaluate[bool](`document.readyState == "complete" && Boolean(`+condition+`)`))
		return holds
	})
}

func (b *browser) awaitText(selector, text string) {
	b.t.Helper()
	b.await(`document.querySelector(%q).textContent.includes(%q)`, selector, text)
}

func (b *browser) awaitCount(selector string, count int) {
	b.t.Helper()
	b.await(`document.querySelectorAll(%q).length == %d`, selector, count)
}

// reach follows a link by keyboard alone.
func (b *browser) reach(text string) {
	b.t.Helper()
	until(b.t, "the focus is on "+text, func() bool {
		b.do(chromedp.KeyEvent("\t"))
		focused, _ := chromedp.Run(b.tab, chromedp.Evaluate[string](`document.activeElement.textContent`))
		return focused == text
	})
	b.do(chromedp.KeyEvent("\r"))
}

// inspect looks at the page in light and dark, and on a narrow window, where nothing may stick out.
func (b *browser) inspect(name string) {
	b.t.Helper()
	for _, look := range []struct {
		name, scheme string
		width        int64
	}{{"narrow", "light", 380}, {"dark", "dark", 1200}, {"light", "light", 1200}} {
		b.do(chromedp.EmulateViewport(look.width, 600))
		_, err := chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}},
		})
		require.NoError(b.t, err)
		b.await(`(parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128) == %t`, look.scheme == "dark")
		if *screenshots != "" {
			picture, err := chromedp.Run(b.tab, chromedp.FullScreenshot(100))
			require.NoError(b.t, err)
			require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+look.name+".png"), picture, 0o644))
		}
		width, err := chromedp.Run(b.tab, chromedp.Evaluate[int64](`document.documentElement.scrollWidth`))
		require.NoError(b.t, err)
		require.LessOrEqual(b.t, width, look.width, "the width of %s", name)
	}
}
