package record

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// decodeHeader returns what is wrong with a first line, or "".
func decodeHeader(line string, h *Header) string {
	format := gjson.Get(line, "format").Str
	trimmed := strings.Trim(line, jsonSpace)
	switch {
	case format == wire.Format:
		if problem := unmarshalHeader(line, h); problem != "" {
			return "is damaged in line 1, the header: " + problem + "; mend that line"
		}
		return ""
	case strings.HasPrefix(format, "mcpmitm/"):
		return fmt.Sprintf("has format %s, and this version reads %s; use a newer mcpmitm", human.Clip(format, 40), wire.Format)
	case format != "":
		return fmt.Sprintf("has format %q and is not a recording, which has %q", human.Clip(format, 40), wire.Format)
	case trimmed == "{" || trimmed == "[":
		return "is indented JSON and not a recording, which has one event on each line; " +
			"jq -c makes that, and mcpmitm report reads JSON reports"
	case gjson.Get(line, "findings").IsArray():
		return "is a JSON report and not a recording; mcpmitm report reads it"
	case gjson.Get(line, "jsonrpc").Exists():
		return "holds bare JSON-RPC messages and is not a recording; make one with mcpmitm --record FILE -- SERVER"
	}
	return fmt.Sprintf(`is not a recording: its first line is %q, and should have "format":%q`, human.Clip(trimmed, 40), wire.Format)
}

// unmarshalHeader returns what is wrong with a header of the right format, or "".
func unmarshalHeader(line string, h *Header) string {
	err := json.Unmarshal([]byte(line), h)
	if err == nil {
		return ""
	}
	if misfit, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		// A hand-written header may describe its target in any way: no check depends on it.
		if strings.HasPrefix(misfit.Field, "target") {
			return ""
		}
		return fmt.Sprintf("its %q has the wrong form", misfit.Field)
	}
	if _, ok := errors.AsType[*time.ParseError](err); ok {
		return `its "time" is not like 2026-12-25T10:00:00Z`
	}
	return "it is not one JSON object that ends in LF or CRLF"
}
