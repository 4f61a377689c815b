package controller

import "errors"

// ErrNoRight marks a Cluster's answer that Wakeline's own account may not make a call. It is no fault of the workflow's
// and an operator can mend it, so nothing is ended or given up for it.
var ErrNoRight = errors.New("the service's own account lacks a right")
