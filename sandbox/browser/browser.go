// Package browser opens local pages in a headless Chromium that can reach no other host.
package browser

import (
	"context"
	"errors"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// ErrAbsent is returned when no browser is installed, and none was named.
var ErrAbsent = errors.New("no Chromium on PATH; install it, or set POOLWRIGHT_CHROMIUM to its path")

// Start runs a browser and returns the context of its one tab, for chromedp, and a function that ends it.
func Start(ctx context.Context) (tab context.Context, stop func(), err error) {
	program, err := find()
	if err != nil {
		return nil, nil, err
	}
	ctx, endWait := context.WithTimeout(ctx, 3*time.Minute)
	ctx, endBrowser := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program),
		chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"),
	)...)
	tab, endTab := chromedp.NewContext(ctx)
	stop = func() { endTab(); endBrowser(); endWait() }
	if err := chromedp.Do(tab); err != nil {
		stop()
		return nil, nil, err
	}
	return tab, stop, nil
}

func find() (string, error) {
	if named := os.Getenv("POOLWRIGHT_CHROMIUM"); named != "" {
		return named, nil
	}
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", ErrAbsent
}

// Open shows a file in the tab.
func Open(tab context.Context, file string) error {
	path, err := filepath.Abs(file)
	if err != nil {
		return err
	}
	return chromedp.Do(tab, chromedp.Navigate((&url.URL{Scheme: "file", Path: path}).String()))
}

// Emulate sets the medium, "screen" or "print", and the reader's preference, "light" or "dark".
func Emulate(tab context.Context, medium, scheme string) error {
	_, err := chromedp.Call(tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Media: medium, Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	return err
}
