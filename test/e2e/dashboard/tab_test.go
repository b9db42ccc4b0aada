package dashboard_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"rollcall.dev/rollcall/test/harness"
)

// envChromium is the path of the browser.
const envChromium = "ROLLCALL_CHROMIUM_BINARY"

// tab is a page in headless Chromium. It fails its test on anything in the console, where the browser also reports
// violations of the content security policy, and on any request to another origin.
type tab struct {
	t      testing.TB
	ctx    context.Context
	origin string

	mutex      sync.Mutex
	complaints []string
	// expected, unless empty, is a phrase in complaints that fail nothing, whenever they come.
	expected string
}

// needChromium returns the browser's path. Call it before anything costly.
func needChromium(t testing.TB) string {
	t.Helper()
	path := os.Getenv(envChromium)
	if path == "" {
		t.Skip("needs Chromium: run make test-browser")
	}
	return path
}

func openTab(t testing.TB, origin, path string) *tab {
	t.Helper()
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(needChromium(t)), chromedp.StartTimeout(harness.Timeout), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		// Chromium's own sandbox does not start as root.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &tab{t: t, ctx: ctx, origin: origin}
	t.Cleanup(func() {
		closeTab()
		stopBrowser()
		if b.expected != "" {
			b.forgive(b.expected)
		}
		for _, complaint := range b.takeComplaints() {
			t.Errorf("the browser reported: %s", complaint)
		}
	})
	harness.Must(t, chromedp.Listen(ctx, b.hear))
	b.do(chromedp.EmulateViewport(1440, 900), chromedp.Navigate(origin+path))
	for _, name := range []string{"clipboard-read", "clipboard-write"} {
		_, err := chromedp.CallBrowser(ctx, browser.SetPermission, browser.SetPermissionParams{Permission: &browser.PermissionDescriptor{Name: name}, Setting: "granted"})
		harness.Must(t, err)
	}
	return b
}

func (b *tab) hear(event any) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		b.complaints = append(b.complaints, (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error())
	case *runtime.EventConsoleAPICalled:
		b.complaints = append(b.complaints, fmt.Sprintf("console.%s was called", e.Type))
	case *log.EventEntryAdded:
		// Verbose entries say such things as that a handler was slow.
		if e.Entry.Level != "verbose" {
			b.complaints = append(b.complaints, e.Entry.Text+" "+e.Entry.URL)
		}
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(e.Request.URL, b.origin+"/") {
			b.complaints = append(b.complaints, "a request for "+e.Request.URL)
		}
	}
}

func (b *tab) takeComplaints() (taken []string) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	taken, b.complaints = b.complaints, nil
	return taken
}

// forgive drops the complaints that have a phrase, and reports whether there were any.
func (b *tab) forgive(phrase string) bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	before := len(b.complaints)
	b.complaints = slices.DeleteFunc(b.complaints, func(complaint string) bool { return strings.Contains(complaint, phrase) })
	return len(b.complaints) < before
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.Timeout)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	harness.Must(b.t, err)
	return result
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	run(b, chromedp.Steps(steps...))
}

// eval returns the value of an expression, or of its promise, as text.
func (b *tab) eval(expression string) string {
	b.t.Helper()
	return run(b, chromedp.Evaluate[string]("Promise.resolve("+expression+").then(String)", chromedp.EvalAwaitPromise))
}

// await waits until an expression has a value.
func (b *tab) await(expression, want string) {
	b.t.Helper()
	harness.Eventually(b.t, expression+" to be "+want, func() error {
		if got := b.eval(expression); got != want {
			return fmt.Errorf("%q on this page:\n%s", got, b.eval("document.body.innerText"))
		}
		return nil
	})
}

// sees waits until an element is drawn with some phrases in it.
func (b *tab) sees(selector string, phrases ...string) {
	b.t.Helper()
	harness.Eventually(b.t, selector, func() error {
		text := b.eval(fmt.Sprintf("[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText).join(' ')", selector))
		return harness.Contains(harness.Unwrapped(text), phrases...)
	})
}

// counts waits until so many of some elements are drawn.
func (b *tab) counts(selector string, want int) {
	b.t.Helper()
	b.await(fmt.Sprintf("[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).length", selector), fmt.Sprint(want))
}

// click uses the mouse, once the element is the one at its own middle. The page may move before the click lands: a
// click that then meets anything else is kept from the page, and made again.
func (b *tab) click(selector string) {
	b.t.Helper()
	harness.Eventually(b.t, "a click on "+selector, func() error {
		var x, y float64
		if _, err := fmt.Sscan(b.eval(fmt.Sprintf(`(selector => {
			const e = document.querySelector(selector);
			e?.scrollIntoView({block: "center"});
			const box = e?.getBoundingClientRect(), x = box?.x + box?.width / 2, y = box?.y + box?.height / 2;
			if (!e?.contains(document.elementFromPoint(x, y))) return "hidden";
			window.clicked = false;
			window.checkClick ??= (event) => {
				if (clicked ||= Boolean(event.target.closest(sought))) return removeEventListener("click", checkClick, true);
				event.preventDefault();
				event.stopPropagation();
			};
			window.sought = selector;
			addEventListener("click", checkClick, true);
			return x + " " + y;
		})(%q)`, selector)), &x, &y); err != nil {
			return fmt.Errorf("it is out of reach: %w", err)
		}
		if b.do(chromedp.MouseClickXY(x, y)); b.eval("clicked") != "true" {
			return errors.New("it moved")
		}
		return nil
	})
}

// copyCommand presses the Copy button of the command within an element that starts so, and returns the clipboard's text.
func (b *tab) copyCommand(within, start string) string {
	b.t.Helper()
	b.eval("navigator.clipboard.writeText('')")
	b.click(fmt.Sprintf("%s button[aria-label^=%q]", within, "Copy "+start))
	b.await(fmt.Sprintf("navigator.clipboard.readText().then(text => text.startsWith(%q))", start), "true")
	return b.eval("navigator.clipboard.readText()")
}

// search types into the search box, in place of what it has.
func (b *tab) search(words string) {
	b.t.Helper()
	b.eval("document.activeElement.blur()")
	b.press("/" + words)
	b.await("document.querySelector('#search').value", words)
}

// press types as a keyboard does. chromedp would send each character apart from its key, where a page cannot prevent it.
func (b *tab) press(keys string) {
	b.t.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		down, up := events[0], events[len(events)-1]
		down.Text = events[1].Text
		for _, event := range []*input.DispatchKeyEventParams{down, up} {
			_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, *event)
			harness.Must(b.t, err)
		}
	}
}

// prefer sets a media feature, such as prefers-color-scheme, and clears the others.
func (b *tab) prefer(feature, value string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: feature, Value: value}}})
	harness.Must(b.t, err)
}

func (b *tab) photograph(path string) {
	b.t.Helper()
	harness.Must(b.t, os.WriteFile(path, run(b, chromedp.CaptureScreenshot()), 0o644))
}

func cell(node string) string { return fmt.Sprintf(".cell[data-name=%q]", node) }
