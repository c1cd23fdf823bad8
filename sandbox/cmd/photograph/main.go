// Command photograph saves a picture of a whole local page: photograph [flags] PAGE.html PICTURE.png
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/chromedp/chromedp"

	"poolwright.dev/poolwright/sandbox/browser"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "photograph:", err)
		os.Exit(1)
	}
}

func run() error {
	scheme := flag.String("scheme", "light", "light or dark")
	width := flag.Int64("width", 1160, "the window's width in pixels")
	scale := flag.Float64("scale", 1.5, "the picture's pixels to each of the window's")
	flag.Parse()
	if flag.NArg() != 2 {
		return errors.New("name the page and the PNG file to write")
	}
	tab, stop, err := browser.Start(context.Background())
	if err != nil {
		return err
	}
	defer stop()
	err = errors.Join(
		chromedp.Do(tab, chromedp.EmulateViewport(*width, 600, chromedp.EmulateScale(*scale))),
		browser.Emulate(tab, "screen", *scheme),
		browser.Open(tab, flag.Arg(0)),
	)
	if err != nil {
		return err
	}
	const lossless = 100
	picture, err := chromedp.Run(tab, chromedp.FullScreenshot(lossless))
	if err != nil {
		return err
	}
	return os.WriteFile(flag.Arg(1), picture, 0o600)
}
