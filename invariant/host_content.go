package invariant

import "github.com/mcpmitm/mcpmitm/sessions/wire"

// This file judges how much of a successful result reached the model.

var (
	contentLost = &Check{
		ID: "host.content-lost", Severity: wire.Error, Basis: wire.Practice, Fatal: true, Side: wire.Client,
		Rule: "An agent passes each text of a result to its model. It is only a warning to lose part of a text, an embedded " +
			"resource, or a result that is only a link or `structuredContent`.",
		Except: "Wrapping, escaping and other spellings of JSON; base64, hexadecimal and percent-encoding; content for the user " +
			"alone; masked text; the losses that `host.content-reduced` lists.",
		Hint: "pass on every block of content, and structuredContent if there is no text; a server can repeat it in a text block",

		forUser: "have the server put what matters in one text block, or update the agent",
	}
	contentReduced = &Check{
		ID: "host.content-reduced", Severity: wire.Advice, Basis: wire.Practice, Side: wire.Client,
		Rule: "The model gets all of a result. This check lists losses that may be deliberate: a cut that is announced or leaves 10 " +
			"kB; passing only text or only `structuredContent`; dropping a link, an image, audio or an error's reason.",
		Except: "A text and a `structuredContent` that say the same.",
		Hint:   "if the model needs it, have the server put it in a short text block, and in structuredContent too if it has one",
	}
)

// Sizes in bytes.
const (
	longResult  = 1000   // an agent may put a notice in the place of a longer one
	shortestCut = 10_000 // it may cut a result without saying so if it leaves this much
)

func (c *comparison) isLong() bool { return c.answer.size > longResult }

func (c *comparison) isCutByDesign() bool {
	saysSo := c.own.has(cueCut) || c.isLong() && c.told.hasEllipsis
	return saysSo && (c.isLong() || c.reach.words > 0) || c.isLong() && len(c.told.Told) >= shortestCut
}

func (c *comparison) judgeContent() verdict {
	ans, t, r := c.answer, c.told, c.reach
	lostText, lostResource := r.lacks(partText), r.lacks(partResource)
	lostLink, lostStructured := r.lacks(partLink), r.lacks(partStructured)
	if len(t.Media) > len(ans.media) {
		lostResource, lostLink = nil, nil // they may have gone as files
	}
	hasStructured := ans.has(partStructured) && lostStructured == nil
	switch {
	case len(r.missing) == 0:
	case c.masked() && !t.isBlank():
		return verdict{}
	case hasStructured:
		return c.reduced("structured", "its structuredContent, but not its %s %s", r.missing[0].kind, r.missing[0].quote)
	case lostStructured != nil && r.whole > 0 && len(r.missing) == 1:
		return c.reduced("text", "its content, but not its structuredContent %s", lostStructured.quote)
	case c.isCutByDesign():
		return c.reduced("cut", "only part of it, in %d bytes where the result has %d", len(t.Told), ans.size)
	case c.isLong() && r.words > maxOwnWords:
		return against(contentLost, wire.Warning, c.name, "the result of %s has %d bytes, but the model was told %d, with no word of a cut",
			c.name, ans.size, len(t.Told))
	case lostText != nil && r.absent:
		return c.lost(wire.Error, lostText)
	case lostText != nil:
		return c.lost(wire.Warning, lostText)
	case lostResource != nil:
		return c.lost(wire.Warning, lostResource)
	case lostLink != nil && t.isBlank():
		return c.lost(wire.Warning, lostLink)
	case lostLink != nil:
		return c.reduced("link", "%s, without its resource link %s", t.quote, lostLink.quote)
	case lostStructured != nil && len(t.Media) == 0:
		return c.lost(wire.Warning, lostStructured)
	}
	if len(t.Media) < len(ans.media) {
		return c.reduced("media", "%s, with no part for its %s", t.quote, ans.media[len(t.Media)])
	}
	return verdict{}
}

func (c *comparison) lost(severity wire.Severity, p *part) verdict {
	return against(contentLost, severity, c.name, "the result of %s has the %s %s, but the model was told %s", c.name, p.kind, p.quote, c.told.quote)
}

// reduced gives advice once for each kind of loss, since an agent does the same for every tool.
func (c *comparison) reduced(kind, format string, args ...any) verdict {
	return against(contentReduced, "", kind, "of the result of %s, the model was told "+format, append([]any{c.name}, args...)...)
}
