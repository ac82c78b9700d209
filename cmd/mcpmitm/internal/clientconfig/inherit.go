package clientconfig

import (
	"maps"
	"slices"
)

// Inherit completes a project's entries with the user's own of the same names, if the file's client merges the two.
// A user's file that cannot be read counts as empty.
func (f *File) Inherit(folders Folders) {
	owner, project := folders.owner(f.absolutePath(folders))
	if owner == nil || !owner.rules.merges {
		return
	}
	f.isComplete = true
	if project == "" {
		return
	}
	folders.Project = ""
	for _, path := range folders.glob(owner.files) {
		text, _ := readText(path)
		users, err := Parse(path, text)
		if err != nil {
			continue
		}
		for _, e := range f.Entries {
			if i := slices.IndexFunc(users.Entries, func(own *Entry) bool { return own.Name == e.Name }); i >= 0 {
				e.settings = merged(users.Entries[i].settings, e.settings)
			}
		}
	}
}

// merged lays one table over another, and so too the tables in them.
func merged(below, above map[string]any) map[string]any {
	all := map[string]any{}
	maps.Copy(all, below)
	for key, value := range above {
		if table, isTable := value.(map[string]any); isTable {
			lower, _ := below[key].(map[string]any)
			value = merged(lower, table)
		}
		all[key] = value
	}
	return all
}
