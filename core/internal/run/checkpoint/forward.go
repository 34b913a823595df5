package checkpoint

import _ "hmz.local/core/internal/env" // fills in environment.Moved for package run, which imports this one
