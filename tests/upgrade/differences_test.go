package upgrade

import "regexp"

// difference is one way in which today's answers are meant to differ from the release's.
type difference struct {
	name, reason string
	// These are regular expressions. A path is as in .0.status.nodes.ID.phase, and was and is are JSON, with null for
	// what is absent.
	route, path, was, is string
}

// deliberate has a row in the changelog for each that a user can see.
var deliberate = []difference{
	{
		name:   "a status has storedTemplates",
		reason: "The release left it out, and Argo's clients read it.",
		path:   `\.status\.storedTemplates$`, was: `^null$`,
	},
	{
		name:   "a status has artifactGCStatus",
		reason: "The release left it out.",
		path:   `\.status\.artifactGCStatus$`, was: `^null$`,
	},
	{
		name:   "explain names a failure's cause and its step",
		reason: "The release had only the message.",
		route:  `/explain`, path: `^\.0\.(cause|failedStep)$`, was: `^null$`,
	},
	{
		name:   "a failed attempt's log is saved at once",
		reason: "The release saved a log just before it deleted the pod, so a run in flight now owes that sooner.",
		route:  `/on-backoff/explain`, path: `^\.0\.waits\.`,
	},
}

func (d difference) covers(route string, c change) bool {
	matches := func(pattern, text string) bool { return regexp.MustCompile(pattern).MatchString(text) }
	return matches(d.route, route) && matches(d.path, c.path) && matches(d.was, text(c.was)) && matches(d.is, text(c.is))
}
