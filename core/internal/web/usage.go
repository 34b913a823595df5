package web

import (
	"net/http"
	"strconv"
	"time"

	"hmz.local/core/internal/usage"
)

func init() {
	tables = append(tables, func(s *Server) {
		ledger := new(usage.Ledger)
		s.get("usage", func(r *http.Request) (any, error) {
			days, err := strconv.Atoi(r.FormValue("days"))
			if !r.Form.Has("days") {
				days = 30
			} else if err != nil || days < 1 || days > 366 {
				return nil, fail(http.StatusBadRequest, "days is a whole number from 1 to 366")
			}
			return ledger.Report(r.Context(), time.Now(), days)
		})
	})
}
