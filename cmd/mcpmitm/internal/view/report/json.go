package report

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func writeJSON(w *bufio.Writer, r *Report, _ Options) error {
	whole := *r
	// These are written as lists even if they are nil.
	whole.Findings = append([]wire.Finding{}, r.Findings...)
	whole.Advice = append([]wire.Finding{}, r.Advice...)
	whole.NotTested = append([]wire.NotTested{}, r.NotTested...)
	whole.Faults = append([]wire.Firing{}, r.Faults...)
	text, err := marshal(&whole)
	if err != nil {
		return err
	}
	// What was read wins over the fields made from it, which may lack members that another version wrote.
	var members []string
	written := map[string]bool{}
	add := func(key, value string) {
		if read, ok := r.read[key]; ok {
			value = string(read)
		}
		if !written[key] {
			written[key] = true
			members = append(members, wire.Quote(key)+":"+value)
		}
	}
	gjson.ParseBytes(text).ForEach(func(key, value gjson.Result) bool {
		add(key.Str, value.Raw)
		return true
	})
	for _, key := range slices.Sorted(maps.Keys(r.read)) {
		add(key, "")
	}
	return encodeJSON(w, json.RawMessage("{"+strings.Join(members, ",")+"}"))
}

func marshal(v any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(v)
	return out.Bytes(), err
}

// encodeJSON writes v indented.
func encodeJSON(w *bufio.Writer, v any) error {
	text, err := marshal(v)
	if err == nil {
		_, err = inertJSON{w}.Write(text)
	}
	return err
}

// inertJSON escapes the control characters that JSON allows but a terminal obeys. Each write must hold whole characters.
type inertJSON struct{ w *bufio.Writer }

func (j inertJSON) Write(text []byte) (int, error) {
	for _, r := range string(text) {
		if r >= 0x7f && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			fmt.Fprintf(j.w, `\u%04x`, r)
		} else {
			j.w.WriteRune(r) //nolint:errcheck // Flush returns it
		}
	}
	return len(text), nil
}

// Read reads a JSON report. The name is for error messages.
func Read(in io.Reader, name string) (*Report, error) {
	text, err := io.ReadAll(in)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", name, err)
	}
	r := &Report{}
	err = r.decode(text)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(text[:syntax.Offset], []byte("\n"))
		return nil, fmt.Errorf("%s:%d: not a recording or a whole JSON report: %w; write it again with --format json", name, line, err)
	}
	if r.read["findings"] == nil {
		return nil, fmt.Errorf(`%s is neither a recording nor a JSON report, which has "findings"; make one with --format json`, name)
	}
	if misfit, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("%s: its %q has the wrong form; write the report again with --format json", name, misfit.Field)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	r.addBases()
	if r.read["not_tested"] == nil {
		r.ListSkipped()
	}
	return r, nil
}

// addBases gives a basis to the findings that were read without one, and keeps the rest of their JSON as it is.
func (r *Report) addBases() {
	read := gjson.ParseBytes(r.read["findings"]).Array()
	if len(read) != len(r.Findings) {
		return // the key is there twice, in different letter case
	}
	var items []string
	for i, item := range read {
		text, f := item.Raw, &r.Findings[i]
		if f.ID != "" && !item.Get("basis").Exists() {
			f.Basis = basisOf(f)
			text = strings.TrimSuffix(text, "}") + `,"basis":` + wire.Quote(string(f.Basis)) + "}"
		}
		items = append(items, text)
	}
	r.read["findings"] = json.RawMessage("[" + strings.Join(items, ",") + "]")
}

func basisOf(f *wire.Finding) wire.Basis {
	check, known := invariant.Lookup(f.ID)
	if !known {
		return wire.Practice
	}
	if check.Basis == wire.Must && f.Severity != wire.Error {
		return wire.Should // as it is in some revisions
	}
	return check.Basis
}

func (r *Report) decode(text []byte) error {
	if err := json.Unmarshal(text, &r.read); err != nil {
		return err
	}
	maps.DeleteFunc(r.read, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	return json.Unmarshal(text, r)
}

// Merge joins reports, such as those of shards, key by key: lists are joined, the counts of messages,
// silenced findings, bytes and tokens added, objects merged, and flags kept true only if all are. Of other values the first is kept.
// The result is for writing, not for changing.
func Merge(reports ...*Report) (*Report, error) {
	if len(reports) == 1 {
		return reports[0], nil
	}
	var all any
	for _, r := range reports {
		var text bytes.Buffer
		if err := (Format{write: writeJSON}).Write(&text, r, Options{}); err != nil {
			return nil, err
		}
		var one object
		decoder := json.NewDecoder(&text)
		decoder.UseNumber()
		if err := decoder.Decode(&one); err != nil {
			return nil, err
		}
		// Beside other reports, a seq means nothing without its file.
		for _, key := range []string{"findings", "advice", "accounts", "faults", "differences"} {
			items, _ := one[key].([]any)
			for _, item := range items {
				if item, ok := item.(object); ok && item["recording"] == nil && len(r.Recordings) > 0 && !r.merged {
					item["recording"] = r.Recordings[0]
				}
			}
		}
		all = merge("", all, one)
	}
	text, err := marshal(all)
	if err != nil {
		return nil, err
	}
	merged := &Report{merged: true}
	if err := merged.decode(text); err != nil {
		return nil, err
	}
	invariant.SortAccounts(merged.Accounts)
	delete(merged.read, "accounts") // which has them in the order of the reports
	return merged, nil
}

func merge(key string, a, b any) any {
	switch a := a.(type) {
	case nil:
		return b
	case object:
		more, _ := b.(object)
		for key, value := range more {
			a[key] = merge(key, a[key], value)
		}
	case []any:
		more, _ := b.([]any)
		for _, item := range more {
			_, isText := item.(string)
			isSame := func(earlier any) bool { return reflect.DeepEqual(earlier, item) }
			saidOnce := isText || key == "not_tested"
			if !saidOnce || !slices.ContainsFunc(a, isSame) {
				a = append(a, item)
			}
		}
		return a
	case bool:
		return a && b != false
	case json.Number:
		if b, ok := b.(json.Number); ok && slices.Contains([]string{"messages", "silenced", "bytes", "tokens"}, key) {
			x, _ := a.Int64()
			y, _ := b.Int64()
			return json.Number(strconv.FormatInt(x+y, 10))
		}
	}
	return a
}
