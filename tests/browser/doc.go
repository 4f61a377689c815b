// Package browser uses the dashboard in Chromium, as a person would. It needs the build tag browser.
package browser
