package main

import (
	_ "embed"
	"encoding/json"
)

//go:embed launcher.cjs
var launcher []byte

// manifest is a package.json.
type manifest struct {
	Name        string            `json:"name"`
	Version     string            `json:"version"`
	Description string            `json:"description"`
	Licence     string            `json:"license"`
	Repository  *repository       `json:"repository,omitempty"`
	Bin         map[string]string `json:"bin,omitempty"`
	Engines     map[string]string `json:"engines,omitempty"`
	Optional    map[string]string `json:"optionalDependencies,omitempty"`
	OS          []string          `json:"os,omitempty"`
	CPU         []string          `json:"cpu,omitempty"`
	Unplugged   bool              `json:"preferUnplugged,omitempty"` // Yarn must not leave the binary in a zip file
}

type repository struct {
	Type string `json:"type"`
	URL  string `json:"url"`
}

func (p platform) npmName() string { return "mcpmitm-" + p.npmOS + "-" + p.npmCPU }

// npmLauncher is the package that users name. npm installs the one optional dependency that fits their system.
func (r *release) npmLauncher() archive {
	m := manifest{
		Name: "mcpmitm", Description: summary, Bin: map[string]string{"mcpmitm": "launcher.cjs"},
		Engines: map[string]string{"node": ">=18"}, Optional: map[string]string{},
	}
	for _, p := range platforms {
		m.Optional[p.npmName()] = r.version.npm
	}
	return r.npmPackage(m, append([]file{{"launcher.cjs", launcher, true}, r.readme}, r.docs...)...)
}

func (r *release) npmBinary(b build) archive {
	m := manifest{
		Name: b.npmName(), Description: "The mcpmitm binary for " + b.String(),
		OS: []string{b.npmOS}, CPU: []string{b.npmCPU}, Unplugged: true,
	}
	return r.npmPackage(m, append(under("bin", b.binary), b.notices)...)
}

func (r *release) npmPackage(m manifest, files ...file) archive {
	m.Version, m.Licence = r.version.npm, licence
	if r.repository != "" {
		m.Repository = &repository{"git", r.repository}
	}
	text, _ := json.MarshalIndent(m, "", "  ") // it holds only text
	files = append([]file{{path: "package.json", content: append(text, '\n')}, r.licence}, files...)
	return archive{m.Name + "-" + m.Version + ".tgz", under("package", files...)}
}
