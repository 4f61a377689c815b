package pages

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func isWaitingSuspend(n *history.Node) bool {
	return n.Type == events.NodeSuspend && n.Phase == events.Running
}

func (f Frame) approver() history.Approver { return history.Approver{Name: f.User, Groups: f.Groups} }

// approvalOf ends a Suspend node's wait, either way.
func approvalOf(f Frame, o outlook, n *history.Node, place string) []Action {
	if !isWaitingSuspend(n) || !f.May("update", events.KindWorkflow) || f.approver().Bar(n.Approval, o.History().Submitters) != "" {
		return nil
	}
	ending := func(text, class, explanation string, phase events.Phase) Action {
		return Action{
			ID: strings.ToLower(text) + "-" + place + "-" + n.ID, Text: text, Class: class, Explanation: explanation,
			Method: http.MethodPut, Route: f.route(o.History().Stream, "set"),
			Inputs: []Input{hidden("nodeFieldSelector", "id="+n.ID), hidden("phase", string(phase))},
		}
	}
	name := cut(100, n.ShortName())
	approve := ending("Approve", "primary", "The step "+name+" succeeds, and the workflow goes on.", events.Succeeded)
	reject := ending("Reject", "danger", "The step "+name+" fails.", events.Failed)
	approve.Inputs = append(approve.Inputs, outputInputs(o.questions(n))...)
	note := Input{Field: "message", Type: "text", Label: "Note", Help: "Optional. It is kept in the history."}
	if n.Approval != nil && n.Approval.NeedsReason {
		note = reasonInput
	}
	approve.Inputs, reject.Inputs = append(approve.Inputs, note), append(reject.Inputs, note)
	return []Action{approve, reject}
}

func approvalNotice(f Frame, o outlook, n *history.Node, subject Link) Notice {
	notice := Notice{Class: "suspended", Subject: subject, Title: "is waiting to be resumed", Actions: approvalOf(f, o, n, "notice")}
	if n.Approval != nil {
		notice.Title = "waits for the approval of " + history.DescribeApprovers(n.Approval)
		if bar := f.approver().Bar(n.Approval, o.History().Submitters); bar != "" {
			notice.Reason = "You cannot give it: " + bar + "."
		}
	}
	return notice
}

// Awaited is a row of the inbox.
type Awaited struct {
	Stream                    events.Stream
	ID, Step, Href, By, Whose string
	Since                     time.Time
}

// Inbox has the steps that wait for the user, and those that wait for others. Both have the oldest first.
type Inbox struct {
	Own, Others     []Awaited
	OwnPager, Pager Pager
}

// Approvals takes the workflows that wait for a person.
func Approvals(f Frame, waiting []projections.Listing) Page {
	const rowsOfPage = 50
	var v Inbox
	for _, listing := range waiting {
		var status projections.ListedStatus
		_ = json.Unmarshal(listing.Status, &status) // One that cannot be read has no row.
		for _, approval := range status.Approvals.Waiting {
			row := Awaited{
				Stream: listing.Stream, ID: approval.ID, Step: cut(100, approval.Step), Href: f.Of(listing.Stream, "node", approval.ID),
				By: status.Approvals.Submitters[0], Whose: history.DescribeApprovers(approval.Rules), Since: approval.Since,
			}
			isBarred := f.approver().Bar(approval.Rules, status.Approvals.Submitters) != ""
			if isBarred || !f.MayIn(listing.Stream.Namespace, "update", events.KindWorkflow) {
				v.Others = append(v.Others, row)
			} else {
				v.Own = append(v.Own, row)
			}
		}
	}
	oldestFirst := func(a, b Awaited) int { return a.Since.Compare(b.Since) }
	v.Own, v.OwnPager = paged(f.Address, "page", slices.SortedStableFunc(slices.Values(v.Own), oldestFirst), rowsOfPage)
	v.Others, v.Pager = paged(f.Address, "others", slices.SortedStableFunc(slices.Values(v.Others), oldestFirst), rowsOfPage)
	title := "Approvals"
	if v.OwnPager.Total > 0 {
		title = "(" + count(v.OwnPager.Total) + ") " + title
	}
	return Page{Frame: f, Title: title, Section: "Approvals", Refresh: 3 * time.Second, Body: v, view: "approvals"}
}
