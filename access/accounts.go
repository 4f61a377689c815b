package access

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/expr-lang/expr"
)

// Accounts is Argo's way to give people rights: each has those of the first service account whose rule is true of them.
type Accounts struct {
	// Rules lists those of the annotated accounts.
	Rules func(ctx context.Context) ([]AccountRule, error)
	// GroupFilters, if there are any, hide from the rules each group that matches none.
	GroupFilters []*regexp.Regexp
	// SessionLength ends a session sooner than usual, unless it is 0.
	SessionLength time.Duration
}

// AccountRule is an expression on a service account, which is written NAMESPACE/NAME.
type AccountRule struct {
	Account, Expression string
	Precedence          int
}

// accountRules are in the order in which they are tried.
type accountRules []AccountRule

func (g *Gate) accountRules(ctx context.Context) (accountRules, error) {
	accounts := g.options.OIDC.Accounts
	if accounts == nil {
		return nil, nil
	}
	return g.annotations.get(ctx, "", func(ctx context.Context) (accountRules, error) {
		rules, err := accounts.Rules(ctx)
		slices.SortFunc(rules, func(a, b AccountRule) int {
			return cmp.Or(cmp.Compare(b.Precedence, a.Precedence), strings.Compare(a.Account, b.Account))
		})
		return rules, err
	})
}

// SessionLength is 0 unless a person's session is to end sooner than usual.
func (g *Gate) SessionLength() time.Duration {
	if g.options.OIDC == nil || g.options.OIDC.Accounts == nil {
		return 0
	}
	return g.options.OIDC.Accounts.SessionLength
}

var quoted = regexp.MustCompile(`'[^']*'|"[^"]*"`)

// addTo gives what the rules want, beside what the configuration does. Any text in one may be a group.
func (rules accountRules) addTo(oidc *OIDC) Wanted {
	wanted := oidc.wanted()
	for _, rule := range rules {
		wanted.Claims = with(wanted.Claims, oidc.NameOfGroups())
		for _, text := range quoted.FindAllString(rule.Expression, -1) {
			wanted.Groups = append(wanted.Groups, text[1:len(text)-1])
		}
	}
	return wanted
}

// ruleVariables are those that Argo gives a rule.
type ruleVariables struct {
	Subject           string   `expr:"sub"`
	Groups            []string `expr:"groups"`
	Email             string   `expr:"email"`
	EmailVerified     bool     `expr:"email_verified"`
	Name              string   `expr:"name"`
	PreferredUsername string   `expr:"preferred_username"`
}

// choose gives nothing if no rule is true. One that fails stops the search, since a later one may give more.
func (a *Accounts) choose(rules accountRules, claims Claims) (string, error) {
	variables := ruleVariables{
		Subject: claims.Subject, Name: claims.FullName, PreferredUsername: claims.PreferredUsername,
		Groups: slices.DeleteFunc(slices.Clone(claims.Groups), a.hides), EmailVerified: claims.EmailVerified,
	}
	if claims.EmailVerified {
		variables.Email = claims.Email
	}
	for _, rule := range rules {
		isTrue, err := evaluate(rule.Expression, variables)
		if err != nil {
			return "", fmt.Errorf("the rbac-rule of service account %s: %w", rule.Account, err)
		}
		if isTrue {
			return rule.Account, nil
		}
	}
	return "", nil
}

func evaluate(source string, variables ruleVariables) (bool, error) {
	program, err := expr.Compile(source, expr.Env(variables), expr.AsBool())
	if err != nil {
		return false, err
	}
	result, err := expr.Run(program, variables)
	return result == true, err
}

func (a *Accounts) hides(group string) bool {
	lets := func(filter *regexp.Regexp) bool { return filter.MatchString(group) }
	return len(a.GroupFilters) > 0 && !slices.ContainsFunc(a.GroupFilters, lets)
}

func (a *Accounts) lack(claims Claims) string {
	reasons := []string{"no service account's rbac-rule is true"}
	if len(claims.Groups) == 0 {
		reasons = append(reasons, cmp.Or(claims.GroupsWithheld, "the provider sent no groups"))
	}
	if claims.Email != "" && !claims.EmailVerified {
		reasons = append(reasons, "the provider has not verified the email")
	}
	return strings.Join(reasons, "; ")
}
