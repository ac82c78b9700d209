package call

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Terminal puts a server's questions to the user, one at a time.
type Terminal struct {
	In  io.Reader
	Out io.Writer

	lines chan string // closed at the end of In; nil until the first question
}

var errDeclined = errors.New("the user declined")

// elicit returns the result of an elicitation.
func (t *Terminal) elicit(ctx context.Context, params gjson.Result) string {
	if ctx.Err() != nil {
		return dismissed
	}
	fmt.Fprintf(t.Out, "\nThe server asks: %s\n", strings.ReplaceAll(harmless(params.Get("message").String()), "\n", "\n  "))
	result := accepted
	var err error
	if params.Get("mode").Str == "url" {
		err = t.visit(ctx, params.Get("url").String())
	} else {
		var content string
		content, err = t.fillIn(ctx, params.Get("requestedSchema"))
		result = set(result, "content", content)
	}
	switch {
	case errors.Is(err, errDeclined):
		return declined
	case err != nil:
		fmt.Fprintln(t.Out)
		return dismissed
	}
	return result
}

// visit leaves opening the page to the user, who is shown its host by itself, since a URL can disguise that.
func (t *Terminal) visit(ctx context.Context, address string) error {
	t.say("It wants you to open this page: %s", address)
	if u, err := url.Parse(address); err == nil {
		t.say("The page is on the host %+q.", u.Hostname())
	}
	return t.confirm(ctx, "Open it in your browser if you trust it. Go on?")
}

func (t *Terminal) confirm(ctx context.Context, question string) error {
	for {
		line, err := t.prompt(ctx, question+" [Y/n]")
		if err != nil {
			return err
		}
		switch yesOrNo(cmp.Or(line, "y")) {
		case "true":
			return nil
		case "false":
			return errDeclined
		}
	}
}

// fillIn returns the content of a form.
func (t *Terminal) fillIn(ctx context.Context, schema gjson.Result) (string, error) {
	fields := formFields(schema.Raw)
	if len(fields) == 0 {
		return "{}", t.confirm(ctx, "Accept?")
	}
	t.say("Enter takes the default, or skips a field. Type :decline or :cancel to refuse.")
	var members []string
	for _, f := range fields {
		raw, err := t.askField(ctx, f)
		if err != nil {
			return "{}", err
		}
		if raw != "" {
			members = append(members, wire.Quote(f.name)+":"+raw)
		}
	}
	return "{" + strings.Join(members, ",") + "}", nil
}

func (t *Terminal) askField(ctx context.Context, f field) (string, error) {
	for _, line := range f.introduction() {
		t.say("%s", line)
	}
	for {
		line, err := t.prompt(ctx, f.prompt())
		if err != nil {
			return "", err
		}
		raw, err := f.read(line)
		if err == nil {
			return raw, nil
		}
		t.say("  %s %s", f.name, err)
	}
}

func (t *Terminal) say(format string, args ...any) {
	fmt.Fprintln(t.Out, human.Printable(fmt.Sprintf(format, args...)))
}

// prompt returns the user's next line.
func (t *Terminal) prompt(ctx context.Context, text string) (string, error) {
	if t.lines == nil {
		t.lines = make(chan string)
		go t.read() // a read of a terminal cannot be broken off, so this ends with the program
	}
	fmt.Fprint(t.Out, human.Printable(text)+": ")
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case line, open := <-t.lines:
		switch {
		case !open, line == ":cancel":
			return "", io.EOF
		case line == ":decline":
			return "", errDeclined
		}
		return line, nil
	}
}

func (t *Terminal) read() {
	defer close(t.lines)
	for lines := bufio.NewScanner(t.In); lines.Scan(); {
		t.lines <- strings.TrimSpace(lines.Text())
	}
}
