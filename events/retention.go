package events

var retentionEvents = []Event{}
