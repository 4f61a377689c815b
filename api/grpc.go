package api

import (
	"net/http"
	"strconv"
	"strings"
)

// refuseGRPC answers a gRPC call in gRPC's own form, a status in the headers, so that its client prints the message.
func refuseGRPC(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc") {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set("Grpc-Status", strconv.Itoa(codeUnimplemented))
		w.Header().Set("Grpc-Message", "Wakeline serves REST and no gRPC: set ARGO_HTTP1=true, or pass --argo-http1")
		w.WriteHeader(http.StatusOK)
	}
}
