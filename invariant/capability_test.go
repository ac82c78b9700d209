package invariant

import "testing"

func TestAMalformedDeclarationHasEveryKnownCapabilityAndNoOther(t *testing.T) {
	var cache capabilityCache
	set := cache.read("7")
	for _, path := range capabilityPaths {
		if !set.has(path) {
			t.Errorf("it lacks %s", path)
		}
	}
	if set.has("experimental") {
		t.Error("it has a capability that no check knows")
	}
}
