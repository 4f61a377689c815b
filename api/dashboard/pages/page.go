// Package pages turns projections into pages. It does no I/O and has no clock: package app reads the store and checks
// rights, and each view here is a function of what it is given.
//
// A page is complete as the server renders it. Its scripts fetch the same address again and patch in what has
// changed, and send its forms to the REST routes.
package pages

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"html/template"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Policy is the content security policy of every page. The editor draws its marks as data: images.
const Policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types page"

// Assets has the style sheets, the scripts and the icon, in the folder assets.
//
//go:embed assets
var Assets embed.FS

//go:embed views
var views embed.FS

// Build changes whenever an asset or a view does. It is in the assets' addresses, so that they can be cached for good.
var Build = sync.OnceValue(func() string {
	sum := sha256.New()
	for _, files := range []embed.FS{Assets, views} {
		names, _ := fs.Glob(files, "*/*") // The pattern is valid.
		for _, name := range names {
			content, _ := files.ReadFile(name) // It is embedded.
			sum.Write(content)
		}
	}
	return hex.EncodeToString(sum.Sum(nil)[:6])
})

// pages has a set of templates for each view. Files whose names start with `shared` are in all of them.
var pages = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(formats).ParseFS(views, "views/shared*.html"))
	names, _ := fs.Glob(views, "views/*.html") // The pattern is valid.
	sets := map[string]*template.Template{}
	for _, name := range names {
		view := strings.TrimSuffix(path.Base(name), ".html")
		if !strings.HasPrefix(view, "shared") && !strings.Contains(view, "_") {
			files, _ := fs.Glob(views, "views/"+view+"_*.html")
			sets[view] = template.Must(template.Must(shared.Clone()).ParseFS(views, append(files, name)...))
		}
	}
	return sets
})

// Frame is what every page knows of its request.
type Frame struct {
	Address
	Now time.Time
	// User is empty on a page that needs no session. Theme is light, dark, or empty for the system's.
	User, Theme string
	Groups      []string
	// Namespace is what the page is about, and Scope what the user has chosen, which a link to an object leaves as it is.
	// Each is empty for all. Namespaces are those to choose from, beside all if SeesAll.
	Namespace, Scope string
	Namespaces       []string
	SeesAll          bool
	// HasOwnView says that "all" can be chosen too, and stands for Namespaces. Among has those, if it is chosen.
	HasOwnView bool
	Among      []string
	// MayIn says whether the user has a right in a namespace.
	MayIn       func(namespace, verb string, kind events.Kind) bool
	MayReadLogs func() bool
	// Additions are the operator's. A page that needs no session has none.
	Additions projections.Additions
}

// May says whether the user has a right in the page's namespace.
func (f Frame) May(verb string, kind events.Kind) bool { return f.MayIn(f.Namespace, verb, kind) }

// Covers gives the page's namespaces. The empty one stands for all.
func (f Frame) Covers() []string {
	if len(f.Among) > 0 {
		return f.Among
	}
	return []string{f.Namespace}
}

// AllText is what the choice of no namespace is called.
func (f Frame) AllText() string {
	if f.HasOwnView {
		return "All of mine"
	}
	return "All namespaces"
}

// Page is a view that is ready to be rendered.
type Page struct {
	Frame
	Title string
	// Section is the entry of the menu that it belongs to.
	Section string
	// Refresh is how often the browser asks for it again. 0 is never.
	Refresh time.Duration
	Body    any
	view    string
}

// Render writes the whole document.
func (p Page) Render(w io.Writer) error { return pages()[p.view].ExecuteTemplate(w, "document", p) }

// Asset is the address of a file in Assets.
func (p Page) Asset(name string) string { return p.Base + "/assets/" + Build() + "/" + name }

// Link is a text that leads somewhere, if it has an Href.
type Link struct {
	Text, Href string
	Current    bool
}

// MenuEntry is a section, with the key that leads to it after `g`.
type MenuEntry struct {
	Link
	Key string
}

var sections = []struct{ name, path, key string }{
	{"Overview", "/", "o"}, {"Workflows", "/workflows", "w"}, {"Approvals", "/approvals", "v"}, {"Crons", "/cron-workflows", "c"},
	{"Templates", "/workflow-templates", "t"}, {"Locks", "/locks", "l"}, {"Notifiers", "/notifiers", "i"},
	{"Usage", "/usage", "u"}, {"Audit", "/audit", "a"},
}

// Menu keeps the namespace that the user has chosen.
func (p Page) Menu() (menu []MenuEntry) {
	for _, section := range sections {
		menu = append(menu, MenuEntry{
			Link{section.name, p.To(section.path, "namespace", p.Scope), section.name == p.Section}, section.key,
		})
	}
	return menu
}

// HelpLinks are the operator's, for every page.
func (p Page) HelpLinks() []projections.OutsideLink {
	return p.Additions.LinksIn(projections.LinkOfChat)
}

// Scopes lead to the page's section in each namespace. A list keeps its filters.
func (p Page) Scopes() (scopes []Link) {
	list := Address{Base: p.Base, Path: "/"}
	for _, section := range sections {
		if section.path == p.Path {
			list = p.Address
		} else if section.name == p.Section {
			list.Path = section.path
		}
	}
	if strings.HasPrefix(p.Path, folders[events.KindClusterTemplate]) || p.Path == "/new" {
		list = p.Address // It is in no namespace, and goes to the one that is chosen.
	}
	if p.SeesAll || p.HasOwnView {
		scopes = append(scopes, Link{p.AllText(), list.With("namespace", "", "after", ""), p.Scope == ""})
	}
	for _, name := range p.Namespaces {
		scopes = append(scopes, Link{name, list.With("namespace", name, "after", ""), name == p.Scope})
	}
	return scopes
}

// Problem is the page of a request that was refused, or has failed.
func Problem(f Frame, title, message string) Page {
	return Page{Frame: f, Title: title, Body: message, view: "problem"}
}

var signInFailures = map[string]string{
	"token":       "That token was not accepted.",
	"link":        "That link has been used, or is too old. Sign in with the token instead.",
	"oidc":        "The identity provider did not sign you in. Try again.",
	"forbidden":   "The identity provider knows you, but you have no role here.",
	"rate":        "There have been too many attempts. Wait a moment, and try again.",
	"unavailable": "Your identity could not be checked just now. The service's log says why.",
}

// SignIn shows only its own words for an error, whatever the address says, and the service's reason if there is one.
func SignIn(f Frame, byOIDC bool, reason string) Page {
	failure := signInFailures[f.Query.Get("error")]
	if reason != "" {
		failure += " Tell the operator that " + reason + "."
	}
	return Page{Frame: f, Title: "Sign in", view: "signin", Body: struct {
		ByOIDC        bool
		Next, Failure string
	}{byOIDC, f.Query.Get("next"), failure}}
}
