package secret

import (
	"io"
	"reflect"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Mask hides the known secrets in a text that is about to leave the program, also where human.Clip has cut one short.
// A nil Set knows none.
func (s *Set) Mask(text string) string {
	if s == nil {
		return text
	}
	return s.replaceInProse(text, hide)
}

// Clip is human.Clip for a text that may hold a secret. It masks first, because a few bytes of one cannot be recognised.
func (s *Set) Clip(text string, n int) string { return human.Clip(s.Mask(text), n) }

// IsMasked reports whether a text has what Mask leaves in a secret's place.
func IsMasked(text string) bool { return strings.Contains(text, hidden) }

// MaskMessage puts placeholders for the known secrets in a message that somebody may edit.
func (s *Set) MaskMessage(m wire.Message) wire.Message {
	return s.replaceInMessage(m, s.salt.placeholder)
}

// Restore puts the secrets of a message back into an edited copy of what MaskMessage made of it.
func (s *Set) Restore(edited string, original wire.Message) string {
	s.replace(original.Raw, func(secret string) string {
		edited = strings.ReplaceAll(edited, s.salt.placeholder(secret), secret)
		return secret
	})
	return edited
}

// Writer masks what is written to w. Each write must be whole, as a log's entries are.
func (s *Set) Writer(w io.Writer) io.Writer { return maskingWriter{s, w} }

type maskingWriter struct {
	secrets *Set
	out     io.Writer
}

func (w maskingWriter) Write(entry []byte) (int, error) {
	_, err := io.WriteString(w.out, w.secrets.Mask(string(entry)))
	return len(entry), err
}

// Masked returns a copy of a value, such as a report, with Mask applied to every text that its exported fields lead to.
// A field that is added to the type is thus covered without a thought. The value must have no cycle.
func Masked[T any](s *Set, value T) T {
	s.maskValue(reflect.ValueOf(&value).Elem())
	return value
}

// maskValue changes v, and copies whatever v shares with others before it changes that.
func (s *Set) maskValue(v reflect.Value) {
	if !v.CanSet() || v.IsZero() {
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(s.Mask(v.String()))
	case reflect.Struct:
		for i := range v.NumField() {
			s.maskValue(v.Field(i))
		}
	case reflect.Pointer:
		v.Set(s.maskedCopy(v.Elem()).Addr())
	case reflect.Interface:
		v.Set(s.maskedCopy(v.Elem()))
	case reflect.Map:
		masked := reflect.MakeMap(v.Type())
		for key, value := range v.Seq2() {
			masked.SetMapIndex(s.maskedCopy(key), s.maskedCopy(value))
		}
		v.Set(masked)
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			v.SetBytes([]byte(s.Mask(string(v.Bytes()))))
			return
		}
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			s.maskValue(v.Index(i))
		}
	}
}

func (s *Set) maskedCopy(v reflect.Value) reflect.Value {
	masked := reflect.New(v.Type()).Elem()
	masked.Set(v)
	s.maskValue(masked)
	return masked
}
