// Package chart installs the Helm chart on a real cluster. Run it with `make chart-test`, which builds its images.
package chart
