package demo

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// param is a required argument of a tool. The schema that is listed and the check that is made both come from it.
type param struct {
	name, kind string
	limit      int // a string's length, or an integer's value; 0 for no limit
}

func (p param) schema() string {
	bounds := ""
	if p.kind == "integer" {
		bounds = fmt.Sprintf(`,"minimum":0,"maximum":%d`, p.limit)
	} else if p.limit > 0 {
		bounds = fmt.Sprintf(`,"maxLength":%d`, p.limit)
	}
	return fmt.Sprintf(`%q:{"type":%q%s}`, p.name, p.kind, bounds)
}

func (p param) accepts(raw string) bool {
	switch p.kind {
	case "string":
		return isString(raw) && (p.limit == 0 || utf8.RuneCountInString(text(raw)) <= p.limit)
	case "integer":
		return wire.ID(raw).IsInteger() && number(raw) >= 0 && number(raw) <= float64(p.limit)
	}
	return raw != "" && strings.ContainsRune("-0123456789", rune(raw[0]))
}

func number(raw string) float64 {
	n, _ := strconv.ParseFloat(raw, 64) // out of range, it is an infinity
	return n
}

func objectSchema(params []param) string {
	var properties, required []string
	for _, p := range params {
		properties = append(properties, p.schema())
		required = append(required, strconv.Quote(p.name))
	}
	return `{"type":"object","properties":{` + strings.Join(properties, ",") + `},"required":[` + strings.Join(required, ",") + `]}`
}
