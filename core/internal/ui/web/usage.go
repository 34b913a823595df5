package web

import (
	"net/http"
	"strconv"
	"time"
)

func (s *Server) showUsage(r *http.Request) (any, error) {
	days, err := strconv.Atoi(r.FormValue("days"))
	if !r.Form.Has("days") {
		days = 30
	} else if err != nil || days < 1 || days > 366 {
		return nil, fail(http.StatusBadRequest, "days is a whole number from 1 to 366")
	}
	return s.ledger.Report(r.Context(), time.Now(), days)
}
