package main

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
)

// wheel carries the binary as a script, which an installer copies to its bin folder. No Python runs when it starts.
func (r *release) wheel(b build) archive {
	name := "mcpmitm-" + r.version.wheel
	metadata := fmt.Appendf(nil, `Metadata-Version: 2.4
Name: mcpmitm
Version: %s
Summary: %s
License-Expression: %s
License-File: %s
License-File: %s
Description-Content-Type: text/markdown

%s`, r.version.wheel, summary, licence, r.licence.path, b.notices.path, r.readme.content)
	wheel := []byte("Wheel-Version: 1.0\nGenerator: mcpmitm\nRoot-Is-Purelib: false\n")
	for tag := range strings.SplitSeq(b.wheelTag, ".") {
		wheel = fmt.Appendf(wheel, "Tag: py3-none-%s\n", tag)
	}
	files := slices.Concat(
		under(name+".data/scripts", b.binary),
		under(name+".dist-info/licenses", r.licence, b.notices),
		under(name+".dist-info", file{path: "METADATA", content: metadata}, file{path: "WHEEL", content: wheel}),
	)
	record := file{path: name + ".dist-info/RECORD"}
	for _, f := range files {
		sum := sha256.Sum256(f.content)
		record.content = fmt.Appendf(record.content, "%s,sha256=%s,%d\n", f.path, base64.RawURLEncoding.EncodeToString(sum[:]), len(f.content))
	}
	record.content = fmt.Appendf(record.content, "%s,,\n", record.path)
	return archive{name + "-py3-none-" + b.wheelTag + ".whl", append(files, record)}
}
