package framing

import "io"

const (
	maxOutline       = 64 << 10
	maxOutlineString = 1 << 10
)

// Outline returns a message, or a batch, with its nested values and long strings emptied: {"result":{},"id":7}. That is enough
// to tell its kind and id, wherever in it they stand. Text around the JSON, such as the fields of an event, is kept.
// The result is empty if even the outline is too large.
func Outline(text string) string {
	var o outliner
	o.add(text)
	return o.take()
}

// ReadOutline is Outline for a text that is too large to hold.
func ReadOutline(r io.Reader) (string, error) {
	var o outliner
	_, err := io.Copy(&o, r)
	return o.take(), err
}

// outliner makes an Outline of text that comes in pieces.
type outliner struct {
	kept        []byte
	depth       int
	keptDepth   int // the depth of a message's own members: 1, or 2 in a batch
	inString    bool
	escaped     bool
	stringStart int // where in kept the content of the current string begins
	stringSize  int
}

func (o *outliner) Write(b []byte) (int, error) {
	o.add(string(b))
	return len(b), nil
}

func (o *outliner) add(text string) {
	for i := 0; i < len(text) && len(o.kept) <= maxOutline; i++ {
		if o.inString {
			o.addInString(text[i])
		} else {
			o.addOutsideString(text[i])
		}
	}
}

func (o *outliner) addOutsideString(c byte) {
	if c == '}' || c == ']' {
		o.depth--
	}
	o.keep(c)
	switch {
	case c == '"' && o.depth > 0:
		o.inString = true
		o.stringStart, o.stringSize = len(o.kept), 0
	case c == '{' && o.depth == 0:
		o.depth, o.keptDepth = 1, 1
	case c == '[' && o.depth == 0:
		o.depth, o.keptDepth = 1, 2
	case c == '{' || c == '[':
		o.depth++
	}
}

func (o *outliner) addInString(c byte) {
	o.inString = o.escaped || c != '"'
	o.escaped = !o.escaped && c == '\\'
	o.stringSize++
	if o.stringSize > maxOutlineString {
		o.kept = o.kept[:o.stringStart]
	}
	if o.stringSize <= maxOutlineString || !o.inString {
		o.keep(c)
	}
}

func (o *outliner) keep(c byte) {
	if o.depth <= o.keptDepth {
		o.kept = append(o.kept, c)
	}
}

func (o *outliner) take() string {
	kept := o.kept
	*o = outliner{}
	if len(kept) > maxOutline {
		return ""
	}
	return string(kept)
}
