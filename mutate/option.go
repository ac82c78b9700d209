package mutate

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

// Option is a key of a spec.
type Option struct {
	Name     string
	Summary  string
	Default  string
	Required bool

	syntax syntax
	adds   Effects // what the fault also does if this is set
}

// Usage shows how the option is written, such as by=DURATION.
func (o Option) Usage() string { return o.Name + "=" + o.syntax.name }

// A syntax reads one type of value.
type syntax struct {
	name  string
	parse func(text string) (value, error)
}

// value is an option as it was read: a text, and for some syntaxes a number.
type value struct {
	text   string
	number int64
}

const (
	certain     = 1_000_000_000 // a chance of 1
	longestWait = 365 * 24 * time.Hour
	largestSize = 256 << 20
)

var (
	anyText = syntax{"TEXT", func(text string) (value, error) { return value{text: text}, nil }}
	pattern = syntax{"GLOB", func(text string) (value, error) { return notEmpty(strings.TrimSpace(text)) }}
	address = syntax{"URL", filledHeader}
	// jsonValue is any text, which its fault reads as JSON if it can.
	jsonValue = syntax{"JSON", anyText.parse}

	duration = syntax{"DURATION", func(text string) (value, error) {
		d, err := human.ParseDuration(text)
		if d > longestWait {
			err = fmt.Errorf("%s is too long; the most is a year", text)
		}
		return value{text, int64(d)}, err
	}}
	size = syntax{"SIZE", func(text string) (value, error) {
		n, err := human.ParseSize(text)
		if n > largestSize {
			err = fmt.Errorf("%s is too large; the most is 256MiB", text)
		}
		return value{text, n}, err
	}}
	probability = syntax{"P", func(text string) (value, error) {
		number, percent := strings.CutSuffix(text, "%")
		p, err := strconv.ParseFloat(number, 64)
		if percent {
			p /= 100
		}
		if err != nil || !(p >= 0 && p <= 1) {
			return value{}, fmt.Errorf("%q is not a chance; write a number from 0 to 1, such as 0.3, or 30%%", text)
		}
		return value{text, int64(p * certain)}, nil
	}}
)

func notEmpty(text string) (value, error) {
	if text == "" {
		return value{}, errors.New("the value is empty; write one after the =")
	}
	return value{text: text}, nil
}

func between(least, most int64) syntax {
	return syntax{"N", func(text string) (value, error) {
		n, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 10, 64)
		if err != nil || n < least || n > most {
			return value{}, fmt.Errorf("%q is not a whole number from %d to %d", text, least, most)
		}
		return value{text, n}, nil
	}}
}

func oneOf(words ...string) syntax {
	return syntax{strings.Join(words, "|"), func(text string) (value, error) {
		if !slices.Contains(words, canonical(text)) {
			return value{}, unknown("value", text, words)
		}
		return value{text: canonical(text)}, nil
	}}
}

// unknown is the error for a word that is none of words. It names the nearest, or else all.
func unknown(what, word string, words []string) error {
	remedy := human.DidYouMean(word, words)
	if remedy == "" {
		remedy = "; use one of " + strings.Join(words, ", ")
	}
	return fmt.Errorf("unknown %s %q%s", what, human.Clip(word, 60), remedy)
}
