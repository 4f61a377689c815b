package dashboard

import (
	"github.com/wakeline/wakeline/api/dashboard/pages"
	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/projections"
)

// usage is the page of what workflows have requested.
type usage struct{ usage *app.Usage }

func (u usage) show(c *web.Call, frame pages.Frame) (pages.Page, error) {
	groups, series, err := u.read(c, frame)
	if app.HasCode(err, app.CodeInvalid) {
		return pages.UsageRefused(frame, err.Error()), nil
	} else if err != nil {
		return pages.Page{}, err
	}
	return pages.Usage(frame, groups, series), nil
}

func (u usage) read(c *web.Call, frame pages.Frame) (groups, series projections.UsageReport, err error) {
	q := c.Query()
	query := pages.UsageQuery(frame, q.Usage(frame.Namespace))
	query.Among = frame.Among
	if q.Err != nil {
		return groups, series, q.Err
	}
	groups, err = u.usage.Report(c.Context(), c.Caller, query)
	if err != nil {
		return groups, series, err
	}
	query.Since, query.Until, query.Limit = groups.Since, groups.Until, 0
	query.By = []projections.Grouping{pages.UsageStep(groups)}
	series, err = u.usage.Report(c.Context(), c.Caller, query)
	return groups, series, err
}
